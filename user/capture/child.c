#include "user/capture/child.h"

#include <sys/socket.h>
#include <sys/wait.h>

enum {
	STATUS_NOT_EXECUTABLE = 126,
	STATUS_NOT_FOUND = 127,
	STATUS_SIGNALLED = 128,
};

static G_NORETURN void run_when_released(int gate, const struct invoker *invoker,
                                         char *const *arguments, char *const *environment)
{
	char go;

	if (read(gate, &go, 1) == 1 && invoker__become(invoker)) {
		/* execvp() takes its PATH from here. */
		environ = (char **)environment;
		execvp(arguments[0], arguments);
	}

	int code = errno;

	send(gate, &code, sizeof(code), MSG_NOSIGNAL);
	_exit(code == ENOENT ? STATUS_NOT_FOUND : STATUS_NOT_EXECUTABLE);
}

struct child *child__fork(const struct invoker *invoker, char *const *arguments,
                          char *const *environment, GError **error)
{
	int gate[2] = { -1, -1 };
	pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) ? -1 : fork();

	if (!pid) {
		close(gate[0]);
		run_when_released(gate[1], invoker, arguments, environment);
	}
	close_fd(&gate[1]);
	if (pid < 0) {
		fail_errno(error, "cannot start %s", arguments[0]);
		close_fd(&gate[0]);
		return NULL;
	}
	/* An inherited SIG_IGN would have the kernel throw the exit status away. */
	signal(SIGCHLD, SIG_DFL);
	return g_memdup2(&(struct child){ pid, arguments, gate[0], -1 }, sizeof(struct child));
}

static bool reap(struct child *child, int flags)
{
	int status;

	if (child->status < 0 && waitpid(child->pid, &status, flags) == child->pid)
		child->status = WIFSIGNALED(status) ? STATUS_SIGNALLED + WTERMSIG(status)
		                                    : WEXITSTATUS(status);
	return child->status >= 0;
}

bool child__release(struct child *child, GError **error)
{
	AUTO_CLOSE int gate = steal_fd(&child->gate);
	const char *name = child->arguments[0];
	int code;

	if (send(gate, "", 1, MSG_NOSIGNAL) != 1 || read(gate, &code, sizeof(code)) != sizeof(code))
		return true;
	reap(child, 0);
	if (code == ENOENT && access(name, F_OK))
		return fail(error, "%s: command not found; check its spelling and your PATH", name);
	if (code == ENOENT && !strchr(name, '/'))
		return fail(error,
		            "%s: command not found; to run the file in this folder, write ./%s",
		            name, name);
	if (code == ENOENT)
		return fail(error, "cannot run %s: the interpreter that it names does not exist",
		            name);
	return fail(error, "cannot run %s: %s%s", name, g_strerror(code),
	            code == EACCES ? "; it must be a file with execute permission" : "");
}

bool child__has_ended(struct child *child)
{
	return reap(child, WNOHANG);
}

void child__free(struct child *child)
{
	if (!child)
		return;
	if (child->gate >= 0) {
		close_fd(&child->gate);
		reap(child, 0);
	}
	g_free(child);
}
