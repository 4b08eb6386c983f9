/*
 * Plants one cause of waiting: mutex, pipe or fault. A second thread holds the first up for 400 ms.
 * Prints the PID, the two threads, and the nanoseconds that the first has waited by its own clock.
 * With `fork` after the cause, all happens in a child. `pingpong COUNT` is for benchmarks.
 */
#include "driver_api.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	PAGE = 4096
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t ready;
static int ends[2], faults;
static volatile char *page;
static pid_t culprit;

static void *hold_up(void *cause)
{
	struct uffdio_zeropage zero = { { (uintptr_t)page, PAGE } };

	culprit = gettid();
	pthread_mutex_lock(&mutex);
	pthread_barrier_wait(&ready);
	usleep(400000);
	if (!strcmp(cause, "mutex"))
		pthread_mutex_unlock(&mutex);
	else if (!strcmp(cause, "pipe") ? write(ends[1], "", 1) < 0
	                                : ioctl(faults, UFFDIO_ZEROPAGE, &zero))
		abort();
	return NULL;
}

__attribute__((noinline)) static int wait_for_it(const char *cause)
{
	char byte;
	int result = !strcmp(cause, "mutex")  ? pthread_mutex_lock(&mutex)
	             : !strcmp(cause, "pipe") ? read(ends[0], &byte, 1) < 0
	                                      : *page;

	asm volatile("" ::: "memory");
	return result;
}

static int plant(char *cause)
{
	struct uffdio_register region = { .mode = UFFDIO_REGISTER_MODE_MISSING };
	pthread_t thread;

	page = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	region.range = (struct uffdio_range){ (uintptr_t)page, PAGE };
	faults = (int)syscall(SYS_userfaultfd, O_CLOEXEC);
	if (pipe(ends) || (!strcmp(cause, "fault") &&
	                   (ioctl(faults, UFFDIO_API, &(struct uffdio_api){ UFFD_API }) ||
	                    ioctl(faults, UFFDIO_REGISTER, &region))))
		return EXIT_FAILURE;
	pthread_barrier_init(&ready, NULL, 2);
	pthread_create(&thread, NULL, hold_up, cause);
	pthread_barrier_wait(&ready);

	int64_t start_ns = clock_now_ns(CLOCK_MONOTONIC);
	int failed = wait_for_it(cause);

	printf("%d %d %ld\n", getpid(), culprit, clock_now_ns(CLOCK_MONOTONIC) - start_ns);
	return failed;
}

/* Prints the nanoseconds for each round trip between two processes. */
static int ping_pong(long count)
{
	int back[2];
	char byte = 0;

	if (pipe(ends) || pipe(back))
		return EXIT_FAILURE;

	pid_t child = fork();
	int64_t start_ns = clock_now_ns(CLOCK_MONOTONIC);

	for (long i = 0; i < count; i++)
		if (child ? write(ends[1], &byte, 1) < 0 || read(back[0], &byte, 1) < 0
		          : read(ends[0], &byte, 1) < 0 || write(back[1], &byte, 1) < 0)
			return EXIT_FAILURE;
	if (child)
		printf("%.1f\n",
		       (double)(clock_now_ns(CLOCK_MONOTONIC) - start_ns) / (double)count);
	return EXIT_SUCCESS;
}

int main(int count, char **arguments)
{
	int status;

	if (!strcmp(arguments[1], "pingpong"))
		return ping_pong(strtol(arguments[2], NULL, 10));
	if (count > 2 && fork())
		return wait(&status) < 0 || status;
	return plant(arguments[1]);
}
