#include "user/capture/mappings.h"

#include "user/base/procfs.h"
#include "user/inject/gpu_notes.h"

#include <signal.h>
#include <sys/sysmacros.h>

enum {
	MAX_WAITING = 1 << 18,
	KEEP_ENDED_S = 30,
	SWEEP_INTERVAL_MS = 1000,
};

struct event {
	int type; /* of a process record; -1 for a mapping */
	pid_t parent;
	struct mapped_file file;
};

struct mappings {

	struct address_spaces *spaces;
	struct inspector *inspector;
	GArray *notes;
	bool of_all_processes;
	GArray *waiting;
	GHashTable *living; /* PIDs; the value says whether it is a stranger */
	bool has_lost_some;
	int64_t swept_ns;
};

static void event__clear(void *event)
{
	g_free((char *)((struct event *)event)->file.path);
}

struct mappings *mappings__new(struct address_spaces *spaces, struct inspector *inspector,
                               GArray *notes, bool of_all_processes)
{
	struct mappings *mappings = g_new(struct mappings, 1);
	g_autoptr(GDir) processes = of_all_processes ? g_dir_open("/proc", 0, NULL) : NULL;

	*mappings = (struct mappings){ spaces,
		                       inspector,
		                       notes,
		                       of_all_processes,
		                       ARRAY_OF(struct event),
		                       integer_map_new(NULL) };
	g_array_set_clear_func(mappings->waiting, event__clear);
	for (const char *name; processes && (name = g_dir_read_name(processes));)
		mappings__note_stranger(mappings, (pid_t)strtol(name, NULL, 10));
	return mappings;
}

void mappings__free(struct mappings *mappings)
{
	if (!mappings)
		return;
	g_array_unref(mappings->waiting);
	g_hash_table_unref(mappings->living);
	g_free(mappings);
}

void mappings__note_process(struct mappings *mappings, const struct process_record *record)
{
	struct event event = { record->header.type,
		               (pid_t)record->ppid,
		               { (pid_t)record->header.pid, (int64_t)record->time_ns } };

	g_array_append_val(mappings->waiting, event);
}

void mappings__note_file(struct mappings *mappings, const struct mapped_file *file)
{
	if (!file || mappings->waiting->len >= MAX_WAITING) {
		mappings->has_lost_some = true;
	} else if (file->pid) {
		struct event event = { -1, .file = *file };

		event.file.path = g_strdup(file->path);
		g_array_append_val(mappings->waiting, event);
	}
}

static void add_file(struct mappings *mappings, const struct mapped_file *file)
{
	struct mapping mapping = { file->start, file->size, file->offset, file->time_ns,
		                   address_spaces__map(mappings->spaces, file) };

	if (mapping.binary)
		inspector__note_mapping(mappings->inspector, file->pid, &mapping);
	if (g_str_has_prefix(file->path, "/memfd:" GPU_PROBLEM_PREFIX)) {
		const char *text = file->path + strlen("/memfd:" GPU_PROBLEM_PREFIX);

		notes__add(mappings->notes,
		           (struct note){ NOTE_WARNING, "gpu_times_failed", file->pid },
		           "no GPU times: %.*s",
		           (int)(strlen(text) - strlen(g_strrstr(text, " (deleted)") ?: "")), text);
	}
}

/* As in "55d0-55d8 r-xp 0000 fe:01 1234 /path". */
static bool parse_code_line(char *line, struct mapped_file *file)
{
	file->start = strtoull(line, &line, 16);
	file->size = strtoull(line + (*line == '-'), &line, 16) - file->start;
	if (strnlen(line, 6) < 6 || line[3] != 'x')
		return false;
	file->offset = strtoull(line + 6, &line, 16);

	unsigned int major = strtoul(line, &line, 16);
	unsigned int minor = strtoul(line + (*line == ':'), &line, 16);

	file->device = makedev(major, minor);
	file->inode = strtoull(line, &line, 10);
	file->path = g_strchug(line);
	return true;
}

static void read_present(struct mappings *mappings, pid_t pid, int64_t since_ns)
{
	pid_t reader = procfs__living_thread(pid);
	g_autofree char *listing = procfs__read(reader, "maps", NULL);
	struct mapped_file file = { pid, since_ns, .reader = reader };

	for (char *rest = listing, *line; (line = strsep(&rest, "\n"));)
		if (parse_code_line(line, &file))
			add_file(mappings, &file);
}

static void begin(struct mappings *mappings, pid_t pid, pid_t parent, int64_t time_ns,
                  bool is_stranger)
{
	bool inherits = parent && address_spaces__has(mappings->spaces, parent);

	address_spaces__begin(mappings->spaces, pid, parent, time_ns);
	g_hash_table_insert(mappings->living, KEY(pid), KEY(is_stranger));
	if (inherits)
		inspector__note_fork(mappings->inspector, pid, parent);
	else
		read_present(mappings, pid, time_ns);
}

void mappings__note_stranger(struct mappings *mappings, pid_t pid)
{
	if (pid && !address_spaces__has(mappings->spaces, pid))
		begin(mappings, pid, 0, 0, true);
}

static void apply(struct mappings *mappings, const struct event *event)
{
	pid_t pid = event->file.pid;
	int64_t time_ns = event->file.time_ns;

	switch (event->type) {
	case RECORD_PROCESS_FOUND:
	case RECORD_FORK:
		begin(mappings, pid, event->type == RECORD_FORK ? event->parent : 0, time_ns,
		      false);
		break;
	case RECORD_EXEC:
		address_spaces__exec(mappings->spaces, pid, time_ns);
		inspector__note_exec(mappings->inspector, pid);
		break;
	case RECORD_EXIT:
		address_spaces__end(mappings->spaces, pid, time_ns);
		g_hash_table_remove(mappings->living, KEY(pid));
		break;
	default:
		if (mappings->of_all_processes)
			mappings__note_stranger(mappings, pid);
		if (address_spaces__has(mappings->spaces, pid))
			add_file(mappings, &event->file);
	}
}

/* Nothing tells us of a stranger's exit. */
static void sweep(struct mappings *mappings, int64_t time_ns)
{
	GHashTableIter processes;
	void *key, *is_stranger;

	for (g_hash_table_iter_init(&processes, mappings->living);
	     g_hash_table_iter_next(&processes, &key, &is_stranger);) {
		pid_t pid = GPOINTER_TO_INT(key);

		if (is_stranger && kill(pid, 0) && errno == ESRCH) {
			address_spaces__end(mappings->spaces, pid, time_ns);
			g_hash_table_iter_remove(&processes);
		} else if (mappings->has_lost_some) {
			read_present(mappings, pid, mappings->swept_ns);
		}
	}
	address_spaces__forget(mappings->spaces, time_ns - KEEP_ENDED_S * NS_PER_S);
	mappings->has_lost_some = false;
	mappings->swept_ns = time_ns;
}

static int by_time(const void *left, const void *right)
{
	int64_t a = ((const struct event *)left)->file.time_ns,
		b = ((const struct event *)right)->file.time_ns;

	return (a > b) - (a < b);
}

void mappings__settle(struct mappings *mappings, int64_t time_ns)
{
	guint done = 0;

	g_array_sort(mappings->waiting, by_time);
	FOR_EACH_ITEM(struct event, event, mappings->waiting) {
		if (event->file.time_ns >= time_ns)
			break;
		apply(mappings, event);
		done++;
	}
	g_array_remove_range(mappings->waiting, 0, done);
	if (time_ns - mappings->swept_ns >= SWEEP_INTERVAL_MS * NS_PER_MS)
		sweep(mappings, time_ns);
}
