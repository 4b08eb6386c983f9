/*
 * libgpbpf-cupti.so: the driver loads it in cuInit. It measures only while gpbpf listens, works in
 * the threads of the program and of CUPTI, and tells of a failure but never causes one.
 */
#include "user/inject/cupti_search.h"
#include "user/inject/gpu_batch.h"
#include "user/inject/probe_point.h"

#include <cupti.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
	FIRST_VERSION = 18, /* CUDA 12.0's */
	MAX_CALLBACK_ID = 2048,
	/* A flush passes over a buffer with any unfinished work, so a small one keeps the tail
	 * short. */
	BUFFER_BYTES = 64 << 10,
	FLUSH_INTERVAL_NS = 100000000,
	FLUSH_AFTER_SYNC_NS = 5000000,
};

/* clang-format off */
#define FOR_EACH_FUNCTION(X) \
	X(GetVersion) X(GetResultString) X(Subscribe) X(Unsubscribe) X(GetCallbackName) \
	X(EnableCallback) X(ActivityRegisterTimestampCallback) X(ActivityRegisterCallbacks) \
	X(ActivityEnable) X(ActivityDisable) X(ActivityFlushAll) X(ActivityGetNextRecord) \
	X(ActivityGetNumDroppedRecords)
/* clang-format on */
#define DECLARE(name) __typeof__(cupti##name) *name;
#define LOAD(name) &&(cupti.name = dlsym(library, "cupti" #name))

static struct {
	FOR_EACH_FUNCTION(DECLARE)
} cupti;

enum state {
	IDLE,
	MEASURING,
	FAILED,
};

/* KERNEL, unlike CONCURRENT_KERNEL, would run them one at a time. */
static const CUpti_ActivityKind kinds[] = { CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
	                                    CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2,
	                                    CUPTI_ACTIVITY_KIND_MEMSET };
static bool queues_work[MAX_CALLBACK_ID];
static pid_t owner; /* CUPTI can hang in a forked child */
static _Atomic enum state state;
static atomic_flag is_in_cupti = ATOMIC_FLAG_INIT;
static _Atomic uint64_t flushed_ns;

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

static void give_up(const char *problem, const char *detail)
{
	char name[240];

	snprintf(name, sizeof(name), GPU_PROBLEM_PREFIX "%s%s", problem, detail);

	int fd = memfd_create(name, MFD_CLOEXEC);
	/* Only mappings of code are announced to gpbpf. */
	void *page = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);

	if (page != MAP_FAILED)
		madvise(page, 1, MADV_DONTFORK);
	if (fd >= 0)
		close(fd);
	state = FAILED;
}

static bool succeeds(CUptiResult result)
{
	const char *name = "an unknown error";

	if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
		give_up("another profiler, such as torch.profiler or Nsight, has CUPTI", "");
	} else if (result != CUPTI_SUCCESS) {
		cupti.GetResultString(result, &name);
		give_up("CUPTI failed with ", name ?: "an unknown error");
	}
	return result == CUPTI_SUCCESS;
}

#define COMMON_FIELDS(record)                                                                      \
	.correlation = (record)->correlationId, .start_ns = (record)->start,                       \
	.end_ns = (record)->end, .device = (record)->deviceId

/* Later versions of these records only add fields. */
static void add_record(const CUpti_Activity *record)
{
	const CUpti_ActivityKernel9 *kernel = (const void *)record;
	const CUpti_ActivityMemcpy5 *copy = (const void *)record;
	const CUpti_ActivityMemcpyPtoP4 *peer = (const void *)record;
	const CUpti_ActivityMemset4 *set = (const void *)record;

	if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
		gpu_batch__add((struct gpu_note){ GPU_NOTE_KERNEL, COMMON_FIELDS(kernel),
		                                  .registers = kernel->registersPerThread,
		                                  .bytes = (uint64_t)kernel->staticSharedMemory +
		                                           kernel->dynamicSharedMemory,
		                                  .block_threads = kernel->blockX * kernel->blockY *
		                                                   kernel->blockZ },
		               kernel->name);
	else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY)
		gpu_batch__add((struct gpu_note){ GPU_NOTE_COPY, copy->copyKind,
		                                  COMMON_FIELDS(copy), .bytes = copy->bytes },
		               NULL);
	else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY2)
		gpu_batch__add((struct gpu_note){ GPU_NOTE_COPY, peer->copyKind,
		                                  COMMON_FIELDS(peer), .bytes = peer->bytes },
		               NULL);
	else if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET)
		gpu_batch__add((struct gpu_note){ GPU_NOTE_MEMSET, COMMON_FIELDS(set),
		                                  .bytes = set->bytes },
		               NULL);
}

static void on_buffer_wanted(uint8_t **buffer, size_t *size, size_t *max_records)
{
	*buffer = calloc(1, BUFFER_BYTES);
	*size = *buffer ? BUFFER_BYTES : 0;
	*max_records = 0;
}

static void on_buffer_done(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                           size_t used)
{
	CUpti_Activity *record = NULL;
	size_t dropped = 0;

	if (getpid() == owner) {
		while (cupti.ActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS)
			add_record(record);
		if (cupti.ActivityGetNumDroppedRecords(context, stream, &dropped) ==
		            CUPTI_SUCCESS &&
		    dropped)
			gpu_batch__add((struct gpu_note){ GPU_NOTE_DROPPED, .bytes = dropped },
			               NULL);
		gpu_batch__hand_over();
	}
	free(buffer);
}

static void flush(uint32_t flags)
{
	cupti.ActivityFlushAll(flags);
	gpu_batch__hand_over();
	flushed_ns = now_ns();
}

static void stop_measuring(void)
{
	for (size_t i = 0; i < sizeof(kinds) / sizeof(*kinds); i++)
		cupti.ActivityDisable(kinds[i]);
	flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
}

static void start_measuring(void)
{
	if (!succeeds(cupti.ActivityRegisterCallbacks(on_buffer_wanted, on_buffer_done)))
		return;
	for (size_t i = 0; i < sizeof(kinds) / sizeof(*kinds); i++) {
		if (!succeeds(cupti.ActivityEnable(kinds[i]))) {
			stop_measuring();
			return;
		}
	}
	flushed_ns = now_ns();
	state = MEASURING;
}

/* One thread at a time does this, and the others do not wait for it. */
static void attend(uint64_t flush_after_ns)
{
	if (getpid() != owner || atomic_flag_test_and_set(&is_in_cupti))
		return;
	if (state == IDLE && gpu_batch__is_wanted()) {
		start_measuring();
	} else if (state == MEASURING && !gpu_batch__is_wanted()) {
		state = IDLE;
		stop_measuring();
	} else if (state == MEASURING && now_ns() - flushed_ns >= flush_after_ns) {
		flush(0);
	}
	atomic_flag_clear(&is_in_cupti);
}

static void note_call(uint32_t correlation)
{
	static _Thread_local uint32_t tid;
	static _Thread_local uint64_t introduced_ns;
	uint64_t now = now_ns();

	if (getpid() != owner)
		return;
	tid = tid ?: syscall(SYS_gettid);
	gpu_batch__add((struct gpu_note){ GPU_NOTE_CALL, .correlation = correlation,
	                                  .start_ns = now, .thread = tid },
	               NULL);
	/* Again and again, since one recorder can follow another unnoticed. */
	if (now - introduced_ns >= FLUSH_INTERVAL_NS) {
		gpu_batch__hand_over();
		introduced_ns = now;
	}
}

static void on_call(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                    const void *data)
{
	const CUpti_CallbackData *call = data;
	int saved_errno = errno;

	if (domain != CUPTI_CB_DOMAIN_DRIVER_API || id >= MAX_CALLBACK_ID || state == FAILED ||
	    (state == IDLE && !gpu_batch__is_wanted()))
		return;
	if (call->callbackSite == CUPTI_API_ENTER)
		attend(FLUSH_INTERVAL_NS);
	else if (!queues_work[id])
		attend(FLUSH_AFTER_SYNC_NS);
	else if (state == MEASURING)
		note_call(call->correlationId);
	errno = saved_errno;
}

static void on_exit_of_program(void)
{
	if (getpid() == owner && state == MEASURING)
		flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
}

/* By name, since the job's CUPTI can know calls that our headers did not. */
static bool enable_callbacks(CUpti_SubscriberHandle subscriber)
{
	for (uint32_t id = 1; id < MAX_CALLBACK_ID; id++) {
		const char *name = NULL;

		if (cupti.GetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, id, &name) != CUPTI_SUCCESS ||
		    !name)
			continue;
		queues_work[id] = !strncmp(name, "cuLaunch", 8) ||
		                  !strncmp(name, "cuGraphLaunch", 13) ||
		                  !strncmp(name, "cuMemcpy", 8) || !strncmp(name, "cuMemset", 8);
		if ((queues_work[id] || strstr(name, "Synchronize")) &&
		    !succeeds(
			    cupti.EnableCallback(true, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id)))
			return false;
	}
	return true;
}

static void set_up(void)
{
	void *library = cupti_search__open();
	CUpti_SubscriberHandle subscriber;
	uint32_t version = 0;

	if (!library) {
		give_up("no libcupti was found; install pip's nvidia-cuda-cupti, or put it on "
		        "LD_LIBRARY_PATH",
		        "");
		return;
	}
	if (!(true FOR_EACH_FUNCTION(LOAD)) ||
	    (cupti.GetVersion(&version) == CUPTI_SUCCESS && version < FIRST_VERSION)) {
		give_up("the job's libcupti is from before CUDA 12", "");
		return;
	}
	if (!succeeds(cupti.Subscribe(&subscriber, on_call, NULL)))
		return;
	if (!succeeds(cupti.ActivityRegisterTimestampCallback(now_ns)) ||
	    !enable_callbacks(subscriber)) {
		cupti.Unsubscribe(subscriber);
		return;
	}
	atexit(on_exit_of_program);
	attend(FLUSH_INTERVAL_NS);
}

PUBLIC int InitializeInjection(void)
{
	int saved_errno = errno;

	if (!owner) {
		owner = getpid();
		set_up();
	}
	errno = saved_errno;
	return 1;
}
