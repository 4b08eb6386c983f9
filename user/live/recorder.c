#include "user/live/recorder.h"

#include "user/base/procfs.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

enum {
	MAX_OUTPUT_BYTES = 1 << 20
};

static void unblock_signals(void *unused)
{
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

void recorder__start(struct recorder *recorder, pid_t target)
{
	g_autofree char *pid = g_strdup_printf("%d", target);
	g_autofree char *length = g_strdup_printf("%ds", RECORDER_SECONDS);
	char *command[] = { "/proc/self/exe", "gpbpf", "record", "-p", pid, "-d", length, NULL };
	g_autoptr(GError) error = NULL;

	recorder->output = memfd_create("gpbpf-record", MFD_CLOEXEC);
	if (g_spawn_async_with_fds(NULL, command, NULL,
	                           G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_FILE_AND_ARGV_ZERO,
	                           unblock_signals, NULL, &recorder->pid, -1, recorder->output,
	                           recorder->output, &error)) {
		replace_text(&recorder->message,
		             g_strdup_printf("Recording process %s for %s; r stops it sooner.", pid,
		                             length));
	} else {
		replace_text(&recorder->message, g_strdup(error->message));
		close_fd(&recorder->output);
	}
}

void recorder__stop(const struct recorder *recorder)
{
	if (recorder->pid)
		kill(recorder->pid, SIGINT);
}

void recorder__check(struct recorder *recorder, bool waits)
{
	if (!recorder->pid || waitpid(recorder->pid, NULL, waits ? 0 : WNOHANG) <= 0)
		return;
	lseek(recorder->output, 0, SEEK_SET);

	g_autofree char *output = read_to_end(recorder->output, MAX_OUTPUT_BYTES, NULL);
	g_auto(GStrv) lines = g_strsplit(output ?: "", "\n", -1);

	replace_text(&recorder->message, g_strdup("The recording was stopped before it began."));
	for (char **line = lines; *line; line++)
		if (g_str_has_prefix(*line, "gpbpf: "))
			replace_text(&recorder->message, g_strdup(*line + strlen("gpbpf: ")));
	recorder->pid = 0;
	close_fd(&recorder->output);
}
