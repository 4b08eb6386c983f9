/* A stand-in for libcuda: calls succeed, and one imaginary GPU takes time over its work. */
#include "standin.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
	NOT_READY = 600,
	MAX_DEVICES = 8,
};

int standin_is_shut_down;
void (*standin_observer)(const struct standin_work *work);

static _Thread_local int next_result __attribute__((tls_model("initial-exec")));
static uint64_t delay_ns, work_ns, queue_limit_ns = UINT64_MAX;
static bool spins;
static _Atomic uint64_t busy_until_ns;

PUBLIC void standin_fail_next(int result)
{
	next_result = result;
}

PUBLIC void standin_shut_down(void)
{
	standin_is_shut_down = 1;
}

/* How long each piece of work takes, and how much can be queued before a launch blocks. */
PUBLIC void standin_set_work(uint64_t each_ns, uint64_t queue_ns, bool spin_in_waits)
{
	work_ns = each_ns;
	queue_limit_ns = queue_ns ?: UINT64_MAX;
	spins = spin_in_waits;
}

/* How long the host spends in each allocation, module load, query and copy. */
PUBLIC void standin_set_delay(uint64_t ns)
{
	delay_ns = ns;
}

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

static void wait_until(uint64_t time_ns)
{
	struct timespec until = { (time_t)(time_ns / 1000000000), (long)(time_ns % 1000000000) };

	while (now_ns() < time_ns)
		if (!spins)
			clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

void standin_delay(void)
{
	for (uint64_t until_ns = delay_ns ? now_ns() + delay_ns : 0;
	     until_ns && now_ns() < until_ns;)
		;
}

int standin_succeed(void)
{
	int result = next_result;

	next_result = 0;
	return result;
}

static int queue(struct standin_work work, const void *handle)
{
	if (next_result || (!work_ns && !standin_observer))
		return standin_succeed();

	uint64_t now = now_ns();

	work.handle = handle;
	work.name = handle ? standin_name_of(handle) : NULL;
	work.start_ns = busy_until_ns > now ? busy_until_ns : now;
	work.end_ns = work.start_ns + work_ns;
	busy_until_ns = work.end_ns;
	if (standin_observer)
		standin_observer(&work);
	if (work.start_ns - now > queue_limit_ns)
		wait_until(work.start_ns - queue_limit_ns);
	return 0;
}

int standin_init(void)
{
	static bool is_done;
	const char *injection = is_done ? NULL : getenv("CUDA_INJECTION64_PATH");
	void *library = injection ? dlopen(injection, RTLD_NOW) : NULL;
	int (*initialise)(void) = library ? dlsym(library, "InitializeInjection") : NULL;

	is_done = true;
	if (initialise)
		initialise();
	wait_until(now_ns() + 100000000);
	return standin_succeed();
}

int standin_get_device(int *device, int ordinal)
{
	*device = ordinal;
	return standin_succeed();
}

int standin_get_uuid(uint8_t uuid[16], int device)
{
	memset(uuid, 0xa0 + device, 16);
	return standin_succeed();
}

int standin_new_handle(uint64_t *handle)
{
	static _Atomic uint64_t next = 0x5000000000;

	*handle = atomic_fetch_add(&next, 0x100) + 0x100;
	return standin_succeed();
}

int standin_retain_context(uint64_t *context, int device)
{
	*context = 0x4000000000 + (uint64_t)(device % MAX_DEVICES) * 0x100;
	return standin_succeed();
}

int standin_end_capture(void *stream, uint64_t *graph)
{
	return standin_new_handle(graph);
}

int standin_allocate(uint64_t *address, uint64_t size)
{
	static _Atomic uint64_t next = 0x7000000000;

	standin_delay();
	*address = atomic_fetch_add(&next, (size + 0x1ff) & ~UINT64_C(0xff));
	return standin_succeed();
}

int standin_allocate_pitched(uint64_t *address, uint64_t *pitch, uint64_t width, uint64_t height)
{
	*pitch = (width + 511) & ~UINT64_C(511);
	return standin_allocate(address, *pitch * height);
}

int standin_launch(const void *function)
{
	return queue((struct standin_work){ WORK_KERNEL }, function);
}

int standin_launch_with_config(const volatile char *config, const void *function)
{
	(void)*config;
	return standin_launch(function);
}

int standin_launch_graph(void)
{
	return queue((struct standin_work){ WORK_GRAPH }, NULL);
}

int standin_call_back(void *stream, void (*function)(void *), void *argument)
{
	function(argument);
	return standin_succeed();
}

int standin_wait_for_gpu(void)
{
	wait_until(busy_until_ns);
	if (standin_observer)
		standin_observer(&(struct standin_work){ WORK_SYNC });
	return standin_succeed();
}

int standin_query(void)
{
	standin_delay();
	return standin_succeed() ?: now_ns() < busy_until_ns ? NOT_READY : 0;
}

int standin_copy(uint64_t to, uint64_t from, uint64_t bytes)
{
	standin_delay();
	return queue((struct standin_work){ WORK_COPY, .bytes = bytes }, NULL);
}

int standin_copy_and_wait(uint64_t to, uint64_t from, uint64_t bytes)
{
	return standin_copy(to, from, bytes) ?: standin_wait_for_gpu();
}

int standin_set_memory(uint64_t to, uint32_t value, uint64_t count)
{
	return queue((struct standin_work){ WORK_MEMSET, .bytes = count }, NULL);
}
