/*
 * A known chain of calls that ends in a launch. Its first argument says how to get there:
 * plain, signal, thread, deep DEPTH, huge, generated, library PATH, or spin DEPTH MILLISECONDS.
 */
#include "../workloads/driver_api.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#define FRAME __attribute__((noinline, used))
#define NO_TAIL_CALL() asm volatile("" ::: "memory")

static long spin_ms;

static inline __attribute__((always_inline)) void inlined(void)
{
	CU(cuLaunchKernel, 0x1000); /* line of the launch */
	NO_TAIL_CALL();
}

FRAME void innermost(void)
{
	int64_t end_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID) + spin_ms * 1000000;

	inlined(); /* line of the inlined call */
	while (clock_now_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns)
		for (volatile int i = 0; i < 200000; i++)
			;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
FRAME void recurse(long depth)
{
	volatile char locals[64];

	locals[0] = 0;
	if (depth > 1)
		recurse(depth - 1);
	else
		innermost();
	(void)locals[0];
}

FRAME void with_huge_frame(void)
{
	volatile char locals[1 << 20];

	locals[0] = 0;
	innermost();
	(void)locals[0];
}

FRAME void on_signal(int number)
{
	innermost(); /* NOLINT(bugprone-signal-handler) */
	NO_TAIL_CALL();
}

FRAME void *in_thread(void *unused)
{
	innermost();
	return NULL;
}

static void through_generated_code(void)
{
	void *code = mmap(NULL, 1, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
	                  -1, 0);

	memcpy(code, (char[]){ 0x50, (char)0xff, (char)0xd7, 0x58, (char)0xc3 },
	       5); /* push; call *%rdi; pop; ret */
	((void (*)(void (*)(void)))code)(innermost);
}

int main(int count, char **arguments)
{
	const char *way = count > 1 ? arguments[1] : "plain";
	pthread_t thread;

	if (!strcmp(way, "spin"))
		spin_ms = strtol(arguments[3], NULL, 10);
	if (!strcmp(way, "signal")) {
		sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_signal }, NULL);
		raise(SIGUSR1);
	} else if (!strcmp(way, "thread")) {
		pthread_create(&thread, NULL, in_thread, NULL);
		pthread_join(thread, NULL);
	} else if (!strcmp(way, "huge")) {
		with_huge_frame();
	} else if (!strcmp(way, "generated")) {
		through_generated_code();
	} else if (!strcmp(way, "library")) {
		void *library = dlopen(arguments[2], RTLD_NOW | RTLD_DEEPBIND);

		((void (*)(long))dlsym(library, "recurse"))(2);
		dlclose(library);
	} else {
		recurse(count > 2 ? strtol(arguments[2], NULL, 10) : 1);
	}
	return 0;
}
