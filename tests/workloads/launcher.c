/*
 * Launches as fast as it can, on orders from standard input, and answers each with a line:
 *
 *   launch THREADS COUNT     COUNT each; answers the launches made and the nanoseconds per launch
 *   flood THREADS MILLISECONDS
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
	MAX_THREADS = 64
};

static uint64_t function = 0x1000;
static atomic_bool should_stop;
static atomic_long made;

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
	setlinebuf(stdout);
	printf("ready\n");
	while (fgets(line, sizeof(line), stdin)) {
		char *rest = line + strcspn(line, " ");
		long first = strtol(rest, &rest, 10), second = strtol(rest, NULL, 10);

		if (!strncmp(line, "launch", 6))
			run_threads(first, second, 0);
		else if (!strncmp(line, "flood", 5))
			run_threads(first, INT64_MAX, second);
		else if (!strncmp(line, "idle", 4))
			start_idle(first);
		else
			fork_children(first, second, !strncmp(line, "fork", 4));
	}
	return 0;
}
