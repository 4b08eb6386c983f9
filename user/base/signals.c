#include "user/base/signals.h"

#include <sys/signalfd.h>
#include <unistd.h>

int signals__take_over(const int *numbers)
{
	sigset_t set;

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGTTOU, SIG_IGN);
	sigemptyset(&set);
	for (; *numbers; numbers++) {
		struct sigaction inherited;

		/* nohup's choice stands. */
		if (*numbers != SIGHUP || sigaction(SIGHUP, NULL, &inherited) ||
		    inherited.sa_handler != SIG_IGN)
			sigaddset(&set, *numbers);
	}
	sigprocmask(SIG_BLOCK, &set, NULL);
	return signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
}

int signals__next(int fd)
{
	struct signalfd_siginfo info;

	return read(fd, &info, sizeof(info)) == sizeof(info) ? (int)info.ssi_signo : 0;
}
