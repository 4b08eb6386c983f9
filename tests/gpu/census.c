/*
 * A CUPTI tool that answers from inside a program, with no BPF. It writes to the file CENSUS: each
 * lookup, each kernel's first launch, and at exit how often each export was called. Without CENSUS
 * it only has CUPTI time kernels, which is the cost of bare CUPTI.
 */
#include "user/inject/cupti_search.h"

#include <cupti.h>
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	IDS = 2048,
	SEEN_SLOTS = 1 << 16,
	BUFFER_BYTES = 1 << 20,
};

#define CUPTI(name) ((__typeof__(cupti##name) *)dlsym(library, "cupti" #name))

static void *library;
static FILE *out;
static const char *names[IDS];
static atomic_long counts[IDS];
static void *_Atomic seen[SEEN_SLOTS];

static void on_call(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                    const void *data)
{
	const CUpti_CallbackData *call = data;
	void *const *parameters = call->functionParams;

	if (call->callbackSite != CUPTI_API_EXIT)
		return;
	counts[id]++;
	if (!strncmp(names[id], "cuLaunchKernel", 14) && call->symbolName) {
		void *handle = parameters[strstr(names[id], "Ex") != NULL];

		if (atomic_exchange(&seen[(uintptr_t)handle / 8 % SEEN_SLOTS], handle) != handle)
			fprintf(out, "launch %p %s\n", handle, call->symbolName);
	} else if (!strcmp(names[id], "cuLibraryGetKernel") ||
	           !strcmp(names[id], "cuModuleGetFunction") ||
	           !strcmp(names[id], "cuKernelGetFunction")) {
		fprintf(out, "lookup %p %s\n", *(void **)parameters[0], names[id]);
	}
}

static void write_counts(void)
{
	for (int id = 0; id < IDS; id++)
		if (counts[id])
			fprintf(out, "count %ld %s\n", (long)counts[id], names[id]);
}

static void give_buffer(uint8_t **buffer, size_t *size, size_t *max_records)
{
	*buffer = malloc(*size = BUFFER_BYTES);
	*max_records = 0;
}

static void take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                        size_t used)
{
	free(buffer);
}

int InitializeInjection(void)
{
	CUpti_SubscriberHandle subscriber;

	library = cupti_search__open();
	out = fopen(getenv("CENSUS") ?: "", "we");
	if (!library)
		return 0;
	if (!out)
		return !CUPTI(ActivityRegisterCallbacks)(give_buffer, take_buffer) &&
		       !CUPTI(ActivityEnable)(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
	setlinebuf(out);
	if (CUPTI(Subscribe)(&subscriber, on_call, NULL))
		return 0;
	for (int id = 1; id < IDS; id++)
		if (!CUPTI(GetCallbackName)(CUPTI_CB_DOMAIN_DRIVER_API, id, &names[id]))
			CUPTI(EnableCallback)(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id);
	return !atexit(write_counts);
}
