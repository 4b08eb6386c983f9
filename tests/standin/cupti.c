/*
 * A stand-in for libcupti, which reports the stand-in driver's work in NVIDIA's newest records.
 * STANDIN_CUPTI can be `taken`, `fails` or `drops`.
 */
#include "standin.h"

#include <cupti.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	RECORD_BYTES = 512,
	GRAPH_NODES = 3,
};

/* Callback ids are one more than the kinds of work. */
static const char *const call_names[] = { NULL,
	                                  "cuLaunchKernel",
	                                  "cuGraphLaunch",
	                                  "cuMemcpyAsync",
	                                  "cuMemsetD8_v2",
	                                  "cuCtxSynchronize" };
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CUpti_CallbackFunc callback;
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static CUpti_TimestampCallbackFunc timestamp;
static bool has_callback[sizeof(call_names) / sizeof(*call_names)],
	is_enabled[CUPTI_ACTIVITY_KIND_COUNT];
static uint8_t *buffer;
static size_t size, used;
static uint64_t last_end_ns;
static pid_t owner;

static bool is_told_to(const char *how)
{
	return !strcmp(getenv("STANDIN_CUPTI") ?: "", how);
}

static void hand_back(void)
{
	if (buffer)
		complete(NULL, 0, buffer, size, used);
	buffer = NULL;
}

static void add(const void *record, size_t record_size)
{
	size_t max_records;

	if (!is_enabled[((const CUpti_Activity *)record)->kind])
		return;
	if (buffer && used + RECORD_BYTES > size)
		hand_back();
	if (!buffer) {
		request(&buffer, &size, &max_records);
		used = 0;
	}
	memcpy(buffer + used, record, record_size);
	used += RECORD_BYTES;
}

static void add_work(const struct standin_work *work, uint32_t correlation)
{
	uint64_t shift = timestamp ? 0 : UINT64_C(1700000000000000000);
	int nodes = work->kind == WORK_GRAPH ? GRAPH_NODES : work->kind == WORK_KERNEL;

#define TIMES                                                                                      \
	.start = work->start_ns + shift, .end = work->end_ns + shift, .deviceId = 1,               \
	.correlationId = correlation
	for (int i = 0; i < nodes; i++)
		add(&(CUpti_ActivityKernel13){ CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, TIMES,
		                               .registersPerThread = 40, .blockX = 32, .blockY = 4,
		                               .blockZ = 2, .staticSharedMemory = 1000,
		                               .dynamicSharedMemory = 24,
		                               .name = work->name ?: "node" },
		    sizeof(CUpti_ActivityKernel13));
	if (work->kind == WORK_COPY && work->bytes % 2)
		add(&(CUpti_ActivityMemcpyPtoP5){ CUPTI_ACTIVITY_KIND_MEMCPY2,
		                                  CUPTI_ACTIVITY_MEMCPY_KIND_PTOP, TIMES,
		                                  .bytes = work->bytes },
		    sizeof(CUpti_ActivityMemcpyPtoP5));
	else if (work->kind == WORK_COPY)
		add(&(CUpti_ActivityMemcpy7){ CUPTI_ACTIVITY_KIND_MEMCPY,
		                              CUPTI_ACTIVITY_MEMCPY_KIND_HTOD, TIMES,
		                              .bytes = work->bytes },
		    sizeof(CUpti_ActivityMemcpy7));
	else if (work->kind == WORK_MEMSET)
		add(&(CUpti_ActivityMemset5){ CUPTI_ACTIVITY_KIND_MEMSET, TIMES,
		                              .bytes = work->bytes },
		    sizeof(CUpti_ActivityMemset5));
	if (work->end_ns)
		last_end_ns = work->end_ns;
}

static void observe(const struct standin_work *work)
{
	static uint32_t last_correlation;
	CUpti_CallbackId id = work->kind + 1;
	CUpti_CallbackData call = { CUPTI_API_ENTER, .functionParams = &work->handle,
		                    .symbolName = work->name,
		                    .correlationId = __sync_add_and_fetch(&last_correlation, 7) };

	if (has_callback[id])
		callback(NULL, CUPTI_CB_DOMAIN_DRIVER_API, id, &call);
	pthread_mutex_lock(&lock);
	add_work(work, call.correlationId);
	pthread_mutex_unlock(&lock);
	call.callbackSite = CUPTI_API_EXIT;
	if (has_callback[id])
		callback(NULL, CUPTI_CB_DOMAIN_DRIVER_API, id, &call);
}

/* For tests. */
int standin_cupti_is_measuring(void)
{
	return is_enabled[CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL];
}

CUptiResult cuptiGetVersion(uint32_t *version)
{
	*version = CUPTI_API_VERSION;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **text)
{
	*text = "CUPTI_ERROR_OF_THE_STANDIN";
	return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc function,
                           void *data)
{
	if (is_told_to("taken"))
		return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
	callback = function;
	owner = getpid();
	standin_observer = observe;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle subscriber)
{
	standin_observer = NULL;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char **name)
{
	if (id >= sizeof(call_names) / sizeof(*call_names))
		return CUPTI_ERROR_INVALID_PARAMETER;
	*name = call_names[id];
	return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle subscriber,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
	has_callback[id] = enable;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc function)
{
	timestamp = function;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc wanted,
                                           CUpti_BuffersCallbackCompleteFunc done)
{
	request = wanted;
	complete = done;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
	is_enabled[kind] = !is_told_to("fails") || kind != CUPTI_ACTIVITY_KIND_MEMSET;
	return is_enabled[kind] ? CUPTI_SUCCESS : CUPTI_ERROR_UNKNOWN;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind)
{
	is_enabled[kind] = false;
	return CUPTI_SUCCESS;
}

/* As NVIDIA's can, it hangs in a forked child. */
CUptiResult cuptiActivityFlushAll(uint32_t flag)
{
	while (getpid() != owner)
		pause();
	pthread_mutex_lock(&lock);
	if (flag & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED || last_end_ns <= timestamp())
		hand_back();
	pthread_mutex_unlock(&lock);
	return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *records, size_t valid, CUpti_Activity **record)
{
	uint8_t *next = *record ? (uint8_t *)*record + RECORD_BYTES : records;

	if (next >= records + valid)
		return CUPTI_ERROR_MAX_LIMIT_REACHED;
	*record = (CUpti_Activity *)next;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t *dropped)
{
	static bool has_told;

	*dropped = is_told_to("drops") && !has_told ? 5 : 0;
	has_told = true;
	return CUPTI_SUCCESS;
}
