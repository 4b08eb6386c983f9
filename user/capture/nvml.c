#include "user/capture/nvml.h"

#include <dlfcn.h>

enum {
	PROCESS_LIST_INTERVAL_MS = 500,
	STOP_WAIT_MS = 300,
	MAX_USERS_PER_GPU = 256,

	CLOCK_SM = 1,
	CLOCK_MEMORY = 2,
};

struct nvml_memory {
	uint64_t total, free, used;
};

struct nvml_process {
	uint32_t pid;
	uint64_t memory;
	uint32_t instances[2];
};

/* Each returns 0 for success. */
struct library {
	int (*start)(void);
	int (*shut_down)(void);
	int (*count)(uint32_t *count);
	int (*handle)(uint32_t index, void **device);
	int (*uuid)(void *device, char *text, uint32_t size);
	int (*name)(void *device, char *text, uint32_t size);
	int (*utilization)(void *device, uint32_t *gpu_and_memory);
	int (*memory)(void *device, struct nvml_memory *memory);
	int (*power)(void *device, uint32_t *milliwatts);
	int (*capability)(void *device, int *major, int *minor);
	int (*clock)(void *device, int type, uint32_t *megahertz);
	int (*throttle_reasons)(void *device, uint64_t *reasons);
	int (*processes)(void *device, uint32_t *count, struct nvml_process *processes);
};

/* Shared with the thread, which may outlive its owner. */
struct nvml {
	GMutex lock;
	GCond changed;
	bool is_stopping;
	bool has_stopped;
	GArray *gpus;
	int interval_ms;
	GArray *readings;
	GArray *users;
};

#define LOAD(field, symbol) (*(void **)&library->field = dlsym(file, "nvml" symbol))

static bool library__load(struct library *library)
{
	void *file = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);

	if (!file)
		return false;
	LOAD(shut_down, "Shutdown");
	LOAD(name, "DeviceGetName");
	LOAD(utilization, "DeviceGetUtilizationRates");
	LOAD(memory, "DeviceGetMemoryInfo");
	LOAD(power, "DeviceGetPowerUsage");
	LOAD(capability, "DeviceGetCudaComputeCapability");
	LOAD(clock, "DeviceGetClockInfo");
	if (!LOAD(throttle_reasons, "DeviceGetCurrentClocksEventReasons"))
		LOAD(throttle_reasons, "DeviceGetCurrentClocksThrottleReasons");
	if (!LOAD(processes, "DeviceGetComputeRunningProcesses_v3"))
		LOAD(processes, "DeviceGetComputeRunningProcesses_v2");
	return LOAD(start, "Init_v2") && LOAD(count, "DeviceGetCount_v2") &&
	       LOAD(handle, "DeviceGetHandleByIndex_v2") && LOAD(uuid, "DeviceGetUUID") &&
	       !library->start();
}

/* Whether an optional function exists and succeeds. */
#define WORKS(function, ...) (library->function && !library->function(__VA_ARGS__))

static GArray *list_gpus(const struct library *library)
{
	GArray *gpus = ARRAY_OF(struct gpu);
	uint32_t count = 0;

	library->count(&count);
	for (uint32_t i = 0; i < count; i++) {
		struct gpu gpu = { 0 };
		int major, minor;
		struct nvml_memory memory;

		if (library->handle(i, &gpu.handle) ||
		    library->uuid(gpu.handle, gpu.uuid, GPU_TEXT_BYTES - 1))
			continue;
		if (!WORKS(name, gpu.handle, gpu.name, GPU_TEXT_BYTES - 1))
			g_strlcpy(gpu.name, gpu.uuid, GPU_TEXT_BYTES);
		gpu.memory_bytes =
			WORKS(memory, gpu.handle, &memory) ? (int64_t)memory.total : NONE;
		gpu.capability =
			WORKS(capability, gpu.handle, &major, &minor) ? 10 * major + minor : NONE;
		g_array_append_val(gpus, gpu);
	}
	return gpus;
}

static struct gpu_reading_row read_counters(const struct library *library, void *device, int64_t id)
{
	struct gpu_reading_row row = { now_ns(), id };
	struct nvml_memory memory;
	uint32_t values[2];
	uint64_t reasons;

	row.utilization = WORKS(utilization, device, values) ? values[0] : NONE;
	row.memory_bytes = WORKS(memory, device, &memory) ? (int64_t)memory.used : NONE;
	row.power_mw = WORKS(power, device, values) ? values[0] : NONE;
	row.sm_mhz = WORKS(clock, device, CLOCK_SM, values) ? values[0] : NONE;
	row.memory_mhz = WORKS(clock, device, CLOCK_MEMORY, values) ? values[0] : NONE;
	row.throttle_reasons = WORKS(throttle_reasons, device, &reasons) ? (int64_t)reasons : NONE;
	return row;
}

static GArray *list_users(const struct library *library, const GArray *gpus)
{
	GArray *users = ARRAY_OF(struct gpu_user);

	FOR_EACH_ITEM(struct gpu, gpu, gpus) {
		struct nvml_process processes[MAX_USERS_PER_GPU];
		uint32_t count = MAX_USERS_PER_GPU;

		if (!WORKS(processes, gpu->handle, &count, processes))
			continue;
		for (uint32_t i = 0; i < count; i++) {
			/* NVML says "not available" with all bits set. */
			struct gpu_user user = { (pid_t)processes[i].pid,
				                 (int64_t)processes[i].memory < 0
				                         ? NONE
				                         : (int64_t)processes[i].memory };

			g_strlcpy(user.uuid, gpu->uuid, sizeof(user.uuid));
			g_array_append_val(users, user);
		}
	}
	return users;
}

/* False once it is time to stop. */
static bool take_readings(struct nvml *nvml, const struct library *library, GArray *gpus,
                          bool with_users)
{
	g_autoptr(GArray) readings = ARRAY_OF(struct gpu_reading_row);
	GArray *users = with_users ? list_users(library, gpus) : NULL;

	for (guint i = 0; i < gpus->len; i++) {
		struct gpu_reading_row row =
			read_counters(library, g_array_index(gpus, struct gpu, i).handle, i + 1);

		g_array_append_val(readings, row);
	}

	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&nvml->lock);

	if (!nvml->gpus)
		nvml->gpus = g_array_ref(gpus);
	g_array_append_vals(nvml->readings, readings->data, readings->len);
	if (users) {
		g_array_unref(nvml->users);
		nvml->users = users;
	}
	if (!nvml->is_stopping)
		g_cond_wait_until(&nvml->changed, &nvml->lock,
		                  g_get_monotonic_time() +
		                          nvml->interval_ms * G_TIME_SPAN_MILLISECOND);
	return !nvml->is_stopping;
}

static void nvml__clear(void *argument)
{
	struct nvml *nvml = argument;

	g_clear_pointer(&nvml->gpus, g_array_unref);
	g_array_unref(nvml->readings);
	g_array_unref(nvml->users);
}

static void *run(void *argument)
{
	struct nvml *nvml = argument;
	struct library library = { 0 };

	if (library__load(&library)) {
		g_autoptr(GArray) gpus = list_gpus(&library);
		unsigned int rounds_per_list = MAX(PROCESS_LIST_INTERVAL_MS / nvml->interval_ms, 1);

		for (unsigned int round = 0;
		     take_readings(nvml, &library, gpus, round % rounds_per_list == 0);)
			round++;
		if (library.shut_down)
			library.shut_down();
	}
	g_mutex_lock(&nvml->lock);
	nvml->has_stopped = true;
	g_cond_broadcast(&nvml->changed);
	g_mutex_unlock(&nvml->lock);
	g_atomic_rc_box_release_full(nvml, nvml__clear);
	return NULL;
}

struct nvml *nvml__start(int interval_ms)
{
	struct nvml *nvml = g_atomic_rc_box_new0(struct nvml);

	nvml->interval_ms = interval_ms;
	nvml->readings = ARRAY_OF(struct gpu_reading_row);
	nvml->users = ARRAY_OF(struct gpu_user);
	g_thread_unref(g_thread_new("gpbpf-nvml", run, g_atomic_rc_box_acquire(nvml)));
	return nvml;
}

struct nvml_news nvml__take(struct nvml *nvml)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&nvml->lock);
	struct nvml_news news = { nvml->gpus ? g_array_ref(nvml->gpus) : ARRAY_OF(struct gpu),
		                  nvml->readings, g_array_ref(nvml->users) };

	nvml->readings = ARRAY_OF(struct gpu_reading_row);
	return news;
}

void nvml_news__clear(struct nvml_news *news)
{
	g_clear_pointer(&news->gpus, g_array_unref);
	g_clear_pointer(&news->readings, g_array_unref);
	g_clear_pointer(&news->users, g_array_unref);
}

void nvml__free(struct nvml *nvml)
{
	int64_t deadline = g_get_monotonic_time() + STOP_WAIT_MS * G_TIME_SPAN_MILLISECOND;

	if (!nvml)
		return;
	g_mutex_lock(&nvml->lock);
	nvml->is_stopping = true;
	g_cond_broadcast(&nvml->changed);
	while (!nvml->has_stopped && g_cond_wait_until(&nvml->changed, &nvml->lock, deadline))
		;
	g_mutex_unlock(&nvml->lock);
	g_atomic_rc_box_release_full(nvml, nvml__clear);
}
