/*
 * Launches as fast as it can, on orders from standard input, and answers each with a line:
 *
 *   launch THREADS COUNT     COUNT each; answers the launches made and the nanoseconds per launch
 *   flood THREADS MILLISECONDS
 *   pace RATE MILLISECONDS [PERCENT]   a second, or in random bursts that fill PERCENT of the time;
 *                            answers the launches, the seconds, and the traps and armings that it
 * saw stalls MILLISECONDS      launches flat out, and answers the nanoseconds lost in short stalls
 *   idle THREADS             starts threads that launch once and then sleep
 *   fork CHILDREN COUNT      each child calls cuInit and launches; answers their PIDs
 *   churn CHILDREN COUNT     the same, one after another and with no cuInit
 *
 * With the argument `succeed`, a real driver's launch and cuInit are made to return 0 at once.
 */
#include "driver_api.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	MAX_THREADS = 64,
	MEAN_BURST_NS = 200000000,
	MOST_SPIN_NS = 100000,
	LEAST_STALL_NS = 2500,
	MOST_STALL_NS = 300000,
};

static uint64_t function = 0x1000;
static atomic_bool should_stop;
static atomic_long made;
static const char *entry_code;
static char unprobed_code[128];
static size_t entry_size;

static int return_success(void)
{
	return 0;
}

/* Points the table slot of `call *slot(%rip)` at a function of our own. */
static void make_succeed(const char *name)
{
	const char *call = memmem(driver_symbol(name), 128, "\xff\x15", 2);
	int32_t distance;

	memcpy(&distance, call + 2, sizeof(distance));

	void **slot = (void **)(call + 6 + distance);

	mprotect((void *)((uintptr_t)slot & ~(uintptr_t)4095), 4096, PROT_READ | PROT_WRITE);
	*slot = return_success;
}

static void *launch(void *count)
{
	long done = 0;

	for (; done < (long)count && !should_stop; done++)
		CU(cuLaunchKernel, function, 64, 1, 1, 256, 1, 1);
	made += done;
	return NULL;
}

static void *launch_and_sleep(void *unused)
{
	launch((void *)1);
	for (;;)
		pause();
	return NULL;
}

static void run_threads(long count, long each, long milliseconds)
{
	pthread_t threads[MAX_THREADS];
	int64_t start_ns = clock_now_ns(CLOCK_MONOTONIC);

	made = 0;
	should_stop = false;
	if (count == 1 && !milliseconds)
		launch((void *)each);
	else
		for (long i = 0; i < count; i++)
			pthread_create(&threads[i], NULL, launch, (void *)each);
	if (milliseconds) {
		usleep(milliseconds * 1000);
		should_stop = true;
	}
	for (long i = 0; i < count && (count > 1 || milliseconds); i++)
		pthread_join(threads[i], NULL);
	printf("%ld %.2f\n", (long)made,
	       (double)(clock_now_ns(CLOCK_MONOTONIC) - start_ns) / (double)made);
}

/* Up to its table call. It must have no probe yet. */
static void remember_entry_code(void)
{
	entry_code = (const char *)driver_symbol("cuLaunchKernel");

	const char *call = memmem(entry_code, sizeof(unprobed_code), "\xff\x15", 2);

	entry_size = call ? call - entry_code : 0;
	memcpy(unprobed_code, entry_code, entry_size);
}

static void sum_stalls(long milliseconds)
{
	int64_t last_ns = clock_now_ns(CLOCK_MONOTONIC), end_ns = last_ns + milliseconds * 1000000,
		lost_ns = 0;

	for (int64_t now; (now = clock_now_ns(CLOCK_MONOTONIC)) < end_ns; last_ns = now) {
		if (now - last_ns > LEAST_STALL_NS && now - last_ns < MOST_STALL_NS)
			lost_ns += now - last_ns;
		CU(cuLaunchKernel, function, 64, 1, 1, 256, 1, 1);
	}
	printf("%ld\n", (long)lost_ns);
}

/* Launches that fall due while it is off the CPU are made up for. A slow pace sleeps in between. */
static void pace(long rate, long milliseconds, long percent)
{
	int64_t start_ns = clock_now_ns(CLOCK_MONOTONIC), due_ns = start_ns,
		burst_end_ns = start_ns;
	int64_t step_ns = 10000000 * percent / rate;
	long done = 0, traps = 0, armings = 0;
	bool was_armed = false;

	for (; due_ns < start_ns + milliseconds * 1000000; due_ns += step_ns, done++) {
		if (percent < 100 && due_ns >= burst_end_ns) {
			due_ns += (int64_t)(drand48() * 2 * MEAN_BURST_NS *
			                    (double)(100 - percent) / (double)percent);
			burst_end_ns = due_ns + (int64_t)(drand48() * 2 * MEAN_BURST_NS);
		}
		for (int64_t early_ns; (early_ns = due_ns - clock_now_ns(CLOCK_MONOTONIC)) > 0;)
			if (early_ns > MOST_SPIN_NS)
				usleep(early_ns / 1000);

		bool is_armed = memcmp(entry_code, unprobed_code, entry_size) != 0;

		traps += is_armed;
		armings += is_armed && !was_armed;
		was_armed = is_armed;
		CU(cuLaunchKernel, function, 64, 1, 1, 256, 1, 1);
	}
	printf("%ld %.6f %ld %ld\n", done, (double)(clock_now_ns(CLOCK_MONOTONIC) - start_ns) / 1e9,
	       traps, armings);
}

static void start_idle(long count)
{
	pthread_attr_t attributes;
	pthread_t thread;

	made = 0;
	should_stop = false;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 64 << 10);
	for (long i = 0; i < count; i++)
		pthread_create(&thread, &attributes, launch_and_sleep, NULL);
	while (made < count)
		usleep(1000);
	printf("%ld\n", count);
}

static void fork_children(long count, long each, bool initialises)
{
	should_stop = false;
	for (long i = 0; i < count; i++) {
		pid_t child = fork();

		if (!child) {
			if (initialises)
				CU(cuInit, 0);
			launch((void *)each);
			_exit(0);
		}
		printf("%d ", child);
		if (!initialises)
			waitpid(child, NULL, 0);
	}
	while (wait(NULL) > 0)
		;
	printf("\n");
}

int main(int count, char **arguments)
{
	uint64_t module;
	char line[128];

	if (count > 1 && !strcmp(arguments[1], "succeed")) {
		make_succeed("cuLaunchKernel");
		make_succeed("cuInit");
	} else if (!CU(cuModuleLoadData, &module, "")) {
		CU(cuModuleGetFunction, &function, module, "_Z5floodPf");
	}
	remember_entry_code();
	setlinebuf(stdout);
	printf("ready\n");
	while (fgets(line, sizeof(line), stdin)) {
		char *rest = line + strcspn(line, " ");
		long first = strtol(rest, &rest, 10), second = strtol(rest, &rest, 10);

		if (!strncmp(line, "launch", 6))
			run_threads(first, second, 0);
		else if (!strncmp(line, "flood", 5))
			run_threads(first, INT64_MAX, second);
		else if (!strncmp(line, "pace", 4))
			pace(first, second, strtol(rest, NULL, 10) ?: 100);
		else if (!strncmp(line, "stalls", 6))
			sum_stalls(first);
		else if (!strncmp(line, "idle", 4))
			start_idle(first);
		else
			fork_children(first, second, !strncmp(line, "fork", 4));
	}
	return 0;
}
