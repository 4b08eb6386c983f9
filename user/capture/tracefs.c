#include "user/capture/tracefs.h"

#include "user/base/procfs.h"
#include "user/capture/shield.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/syscall.h>

#define GROUP "gpbpf"

enum {
	MAX_LISTING_BYTES = 64 << 20
};

struct tracefs_event {
	int root;
	char *name;
	uint64_t id;
	int holder; /* opened on ourselves, to carry the program */
	int program_link;
};

/* A mount of our own is attached nowhere, and goes when we do. */
static int open_root(void)
{
	AUTO_CLOSE int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);

	if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
		return open("/sys/kernel/tracing", O_PATH | O_CLOEXEC);
	return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);
}

/* Locked, so that no other recorder takes our event for stale before we have opened it. */
static int open_definitions(int root)
{
	AUTO_CLOSE int fd = openat(root, "uprobe_events", O_RDWR | O_APPEND | O_CLOEXEC);

	return fd < 0 || flock(fd, LOCK_EX) ? -1 : steal_fd(&fd);
}

/* The kernel refuses to remove an event that is open. */
static void remove_event(int definitions, const char *name)
{
	dprintf(definitions, "-:" GROUP "/%s\n", name);
}

static void remove_stale_events(int definitions)
{
	g_autofree char *listing = read_to_end(definitions, MAX_LISTING_BYTES, NULL);
	g_auto(GStrv) lines = g_strsplit(listing ?: "", "\n", -1);
	const char *previous = "";

	for (char **line = lines; *line; line++) {
		if (!g_str_has_prefix(*line, "p:" GROUP "/"))
			continue;

		char *name = *line + strlen("p:" GROUP "/");

		name[strcspn(name, " ")] = '\0';
		if (strcmp(name, previous) != 0)
			remove_event(definitions, name);
		previous = name;
	}
}

static bool read_id(struct tracefs_event *event)
{
	g_autofree char *path = g_strdup_printf("events/" GROUP "/%s/id", event->name);
	AUTO_CLOSE int fd = openat(event->root, path, O_RDONLY | O_CLOEXEC);
	g_autofree char *text = fd < 0 ? NULL : read_to_end(fd, 32, NULL);

	event->id = text ? g_ascii_strtoull(text, NULL, 10) : 0;
	return event->id;
}

static bool attach_program(struct tracefs_event *event, int program, uint64_t cookie)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie);

	event->holder = tracefs_event__link(event, getpid());
	if (event->holder >= 0)
		event->program_link =
			bpf_link_create(program, event->holder, BPF_PERF_EVENT, &options);
	return event->program_link >= 0;
}

struct tracefs_event *tracefs_event__new(int program, const char *path, const uint64_t *offsets,
                                         uint32_t count, uint64_t cookie, GError **error)
{
	AUTO(tracefs_event) *event = g_new(struct tracefs_event, 1);

	*event = (struct tracefs_event){
		.root = open_root(),
		.name = g_strdup_printf("e%08x%08x", g_random_int(), g_random_int()),
		.holder = -1,
		.program_link = -1,
	};

	AUTO_CLOSE int definitions = open_definitions(event->root);
	bool defined = definitions >= 0;

	if (defined)
		remove_stale_events(definitions);
	for (uint32_t i = 0; defined && i < count; i++)
		defined = dprintf(definitions, "p:" GROUP "/%s %s:0x%" PRIx64 "\n", event->name,
		                  path, offsets[i]) > 0;
	if (defined && read_id(event) && attach_program(event, program, cookie))
		return g_steal_pointer(&event);
	fail_errno(error, "cannot place uprobes through tracefs, which needs root, or "
	                  "CAP_SYS_ADMIN and CAP_DAC_OVERRIDE");
	return NULL;
}

int tracefs_event__link(const struct tracefs_event *event, pid_t pid)
{
	struct perf_event_attr attributes = { .type = PERF_TYPE_TRACEPOINT,
		                              .size = sizeof(attributes),
		                              .config = event->id };

	/* The program runs on every CPU, whichever one the event is opened on. */
	return (int)shielded_syscall(SYS_perf_event_open, (long)&attributes, pid ?: -1,
	                             pid ? -1 : sched_getcpu(), -1, PERF_FLAG_FD_CLOEXEC);
}

void tracefs_event__free(struct tracefs_event *event)
{
	if (!event)
		return;
	shielded_close(&event->program_link);
	shielded_close(&event->holder);

	AUTO_CLOSE int definitions = open_definitions(event->root);

	if (definitions >= 0)
		remove_event(definitions, event->name);
	close_fd(&event->root);
	g_free(event->name);
	g_free(event);
}
