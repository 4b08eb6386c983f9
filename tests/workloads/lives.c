/* Ways of living that Python cannot show: `lives seccomp|vfork|spawn`. */
#include "driver_api.h"

#include <linux/seccomp.h>
#include <spawn.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void launch(int times)
{
	while (times--)
		CU(cuLaunchKernel, 0x1000, 1, 1, 1, 1, 1, 1);
}

static void live_in_strict_mode(void)
{
	driver_function *fail_next = driver_symbol("standin_fail_next");
	char line[16];

	launch(1);
	if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) || write(STDOUT_FILENO, "ready\n", 6) < 0)
		exit(EXIT_FAILURE);
	while (read(STDIN_FILENO, line, sizeof(line)) > 0) {
		fail_next(WORDS(719, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0));
		launch(100);
		if (write(STDOUT_FILENO, "alive\n", 6) < 0)
			break;
	}
	syscall(SYS_exit, 0);
}

int main(int count, char **arguments)
{
	char *again[] = { arguments[0], "child", NULL };
	pid_t child;

	if (!strcmp(arguments[1], "seccomp"))
		live_in_strict_mode();
	CU(cuInit, 0);
	if (!strcmp(arguments[1], "child")) {
		launch(4);
		return 0;
	}
	launch(1);
	if (!strcmp(arguments[1], "spawn")) {
		posix_spawn(&child, arguments[0], NULL, NULL, again, environ);
	} else if (!(child = vfork())) { /* NOLINT: what is under test */
		execv(arguments[0], again);
		_exit(EXIT_FAILURE);
	}
	waitpid(child, NULL, 0);
	launch(2);
	printf("%d %d\n", getpid(), child);
	return 0;
}
