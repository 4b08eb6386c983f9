#include "user/capture/inspector.h"

#include <bpf/bpf.h>
#include <sys/eventfd.h>

struct file {
	const struct binary *binary;
	uint64_t probes;
	bool is_urgent;
	struct inspection *inspection; /* the thread's, until the file comes back */
	bool is_back;
	int64_t attached_ns;
};

struct inspector {
	struct programs *programs;
	struct libraries *libraries;
	struct address_spaces *spaces;
	GArray *notes;
	const struct interests *interests;
	GHashTable *files; /* by binary */
	GThreadPool *pool;
	GAsyncQueue *finished;
	int doorbell;
	int unfinished, urgent;
};

static void file__free(struct file *file)
{
	inspection__free(file->inspection);
	g_free(file);
}

static void inspect(void *item, void *context)
{
	struct inspector *inspector = context;
	struct file *file = item;

	file->inspection = inspection__new(file->binary->fd, inspector->interests, file->probes);
	g_async_queue_push(inspector->finished, file);
	eventfd_write(inspector->doorbell, 1);
}

static int urgent_first(const void *left, const void *right, void *unused)
{
	return ((const struct file *)right)->is_urgent - ((const struct file *)left)->is_urgent;
}

struct inspector *inspector__new(struct programs *programs, struct libraries *libraries,
                                 struct address_spaces *spaces, GArray *notes,
                                 const struct interests *interests)
{
	struct inspector *inspector = g_new(struct inspector, 1);

	*inspector = (struct inspector){
		programs,
		libraries,
		spaces,
		notes,
		interests,
		.files = integer_map_new(file__free),
		.pool = g_thread_pool_new(inspect, inspector, 2, false, NULL),
		.finished = g_async_queue_new(),
		.doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
	};
	g_thread_pool_set_sort_function(inspector->pool, urgent_first, NULL);
	return inspector;
}

void inspector__free(struct inspector *inspector)
{
	if (!inspector)
		return;
	g_thread_pool_free(inspector->pool, true, true);
	g_async_queue_unref(inspector->finished);
	g_hash_table_unref(inspector->files);
	close_fd(&inspector->doorbell);
	g_free(inspector);
}

static int pythons_of(const struct inspector *inspector)
{
	return bpf_map__fd(inspector->programs->skeleton->maps.pythons);
}

static void announce_python(void *context, pid_t pid, const struct mapping *mapping)
{
	struct inspector *inspector = context;
	const struct file *file = g_hash_table_lookup(inspector->files, mapping->binary);
	uint64_t bias;

	if (!file || !file->is_back || file->inspection->has_python != PYTHON_FOUND ||
	    !binary__bias(file->binary, mapping->start, mapping->offset, &bias))
		return;

	struct python_process python = file->inspection->python;

	python.runtime += bias;
	bpf_map_update_elem(pythons_of(inspector), &pid, &python, BPF_ANY);
}

static void apply(void *context, pid_t pid, const struct mapping *mapping)
{
	struct inspector *inspector = context;
	const struct file *file = g_hash_table_lookup(inspector->files, mapping->binary);

	announce_python(inspector, pid, mapping);
	if (mapping->time_ns < file->attached_ns && inspector->programs->skeleton->bss->recording)
		notes__add(inspector->notes,
		           (struct note){ NOTE_INFO, "late_probes", pid, 0, mapping->time_ns,
		                          file->attached_ns },
		           "%s was loaded before probes were on it", file->binary->path);
}

static bool is_likely_wanted(const char *path)
{
	g_autofree char *name = g_path_get_basename(path);

	return strstr(name, "python") || strstr(name, "nccl") || strstr(name, "nvtx") ||
	       strstr(name, "nvTools") || strstr(name, "gpbpf");
}

void inspector__note_mapping(struct inspector *inspector, pid_t pid, const struct mapping *mapping)
{
	const struct binary *binary = mapping->binary;
	struct file *file = g_hash_table_lookup(inspector->files, binary);

	if (file && file->is_back)
		apply(inspector, pid, mapping);
	if (file)
		return;
	file = g_new(struct file, 1);
	*file = (struct file){ binary, libraries__probes_for(inspector->libraries, binary->fd,
		                                             binary->path) };
	file->is_urgent = file->probes || is_likely_wanted(binary->path);
	g_hash_table_insert(inspector->files, (void *)binary, file);
	inspector->unfinished++;
	inspector->urgent += file->is_urgent;
	g_thread_pool_push(inspector->pool, file, NULL);
}

void inspector__note_fork(struct inspector *inspector, pid_t pid, pid_t parent)
{
	struct python_process python;

	if (!bpf_map_lookup_elem(pythons_of(inspector), &parent, &python))
		bpf_map_update_elem(pythons_of(inspector), &pid, &python, BPF_NOEXIST);
}

void inspector__note_exec(struct inspector *inspector, pid_t pid)
{
	bpf_map_delete_elem(pythons_of(inspector), &pid);
	address_spaces__each_of(inspector->spaces, pid, announce_python, inspector);
}

int inspector__fd(const struct inspector *inspector)
{
	return inspector->doorbell;
}

void inspector__work(struct inspector *inspector)
{
	eventfd_t rings;

	eventfd_read(inspector->doorbell, &rings);
	for (struct file *file; (file = g_async_queue_try_pop(inspector->finished));) {
		const struct binary *binary = file->binary;

		inspector->unfinished--;
		inspector->urgent -= file->is_urgent;
		file->is_back = true;
		file->attached_ns = libraries__attach(inspector->libraries, binary->fd,
		                                      binary->path, file->inspection);
		if (file->inspection->has_python == PYTHON_UNSUPPORTED)
			notes__add(
				inspector->notes, (struct note){ NOTE_WARNING, "unknown_python" },
				"%s is not CPython 3.9 to 3.14, so stacks lack its Python frames",
				binary->path);
		if (file->attached_ns || file->inspection->has_python == PYTHON_FOUND)
			address_spaces__each(inspector->spaces, binary, apply, inspector);
	}
}

bool inspector__is_busy(const struct inspector *inspector, bool with_urgent_file)
{
	return with_urgent_file ? inspector->urgent : inspector->unfinished;
}
