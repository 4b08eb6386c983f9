#include "user/capture/shield.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	STACK_BYTES = 16 << 10
};

struct errand {
	long words[6];
	long result;
	int code;
};

__attribute__((no_sanitize("address"))) static void make_call(struct errand *errand)
{
	const long *word = errand->words;

	errand->result = syscall(word[0], word[1], word[2], word[3], word[4], word[5]);
	errand->code = errno;
}

/* Out of reach of a signal for our process group or our name, too. */
__attribute__((no_sanitize("address"))) static int run_errand(void *errand)
{
	syscall(SYS_setpgid, 0, 0);
	syscall(SYS_prctl, PR_SET_NAME, "uprobe-errand");
	make_call(errand);
	return 0;
}

long shielded_syscall(long number, long first, long second, long third, long fourth, long fifth)
{
	struct errand errand = { { number, first, second, third, fourth, fifth }, -1, EINTR };
	_Alignas(16) char stack[STACK_BYTES];
	sigset_t all, former;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &former);

	pid_t helper = clone(run_errand, stack + sizeof(stack),
	                     CLONE_VM | CLONE_FILES | CLONE_FS | CLONE_VFORK, &errand);

	if (helper < 0)
		make_call(&errand);
	else
		waitpid(helper, NULL, (int)__WCLONE);
	pthread_sigmask(SIG_SETMASK, &former, NULL);
	errno = errand.code;
	return errand.result;
}

void shielded_close(int *fd)
{
	if (*fd >= 0)
		shielded_syscall(SYS_close, *fd, 0, 0, 0, 0);
	*fd = -1;
}
