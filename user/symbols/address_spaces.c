#include "user/symbols/address_spaces.h"

enum {
	MAX_MAPPINGS = 1 << 14,
	MAX_ENDED = 4096,
};

struct space {
	pid_t pid;
	int root;
	int64_t start_ns, exec_ns, end_ns;
	guint inherited; /* so many of the mappings are from before the last exec */
	GArray *mappings;
	struct space *former; /* with the same PID, until it is forgotten */
};

struct address_spaces {
	GMutex lock;
	struct binaries *binaries;
	GHashTable *by_pid;
	GQueue ended;
};

static void space__free(struct space *space)
{
	g_array_unref(space->mappings);
	g_free(space);
}

struct address_spaces *address_spaces__new(void)
{
	struct address_spaces *spaces = g_new0(struct address_spaces, 1);

	spaces->binaries = binaries__new();
	spaces->by_pid = integer_map_new(NULL);
	return spaces;
}

void address_spaces__free(struct address_spaces *spaces)
{
	if (!spaces)
		return;
	FOR_EACH_VALUE(struct space, space, spaces->by_pid)
		if (!space->end_ns)
			space__free(space);
	g_queue_clear_full(&spaces->ended, (GDestroyNotify)space__free);
	g_hash_table_unref(spaces->by_pid);
	binaries__free(spaces->binaries);
	g_free(spaces);
}

static struct space *living(struct address_spaces *spaces, pid_t pid)
{
	struct space *space = g_hash_table_lookup(spaces->by_pid, KEY(pid));

	return space && !space->end_ns ? space : NULL;
}

bool address_spaces__has(struct address_spaces *spaces, pid_t pid)
{
	return living(spaces, pid);
}

void address_spaces__end(struct address_spaces *spaces, pid_t pid, int64_t time_ns)
{
	struct space *space = living(spaces, pid);

	if (!space)
		return;
	space->end_ns = time_ns;
	g_queue_push_tail(&spaces->ended, space);
}

void address_spaces__begin(struct address_spaces *spaces, pid_t pid, pid_t parent, int64_t time_ns)
{
	const struct space *donor = living(spaces, parent);
	struct space *space = g_new(struct space, 1);

	*space = (struct space){
		.pid = pid,
		.root = donor ? donor->root : binaries__root_of(spaces->binaries, pid),
		.start_ns = time_ns,
		.mappings = donor ? g_array_copy(donor->mappings) : ARRAY_OF(struct mapping),
		.former = g_hash_table_lookup(spaces->by_pid, KEY(pid)),
	};
	address_spaces__end(spaces, pid, MAX(time_ns, 1));

	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&spaces->lock);

	space->inherited = space->mappings->len;
	g_hash_table_insert(spaces->by_pid, KEY(pid), space);
}

/* The new program is mapped before we hear of the exec, so only a child's copy is known to go. */
void address_spaces__exec(struct address_spaces *spaces, pid_t pid, int64_t time_ns)
{
	struct space *space = living(spaces, pid);
	int root = space ? binaries__root_of(spaces->binaries, pid) : -1;
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&spaces->lock);

	if (space && !space->exec_ns)
		space->exec_ns = time_ns;
	if (root >= 0)
		space->root = root;
}

const struct binary *address_spaces__map(struct address_spaces *spaces,
                                         const struct mapped_file *file)
{
	struct space *space = living(spaces, file->pid);

	if (!space)
		return NULL;

	struct mapping mapping = { file->start, file->size, file->offset, file->time_ns,
		                   binaries__open(spaces->binaries, file, space->root) };
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&spaces->lock);

	/* Only a compiler at run time maps this much. The first are the program's own files. */
	if (space->mappings->len == MAX_MAPPINGS) {
		g_array_remove_range(space->mappings, MAX_MAPPINGS / 4, MAX_MAPPINGS / 4);
		space->inherited = MIN(space->inherited, MAX_MAPPINGS / 4);
	}
	g_array_append_val(space->mappings, mapping);
	return mapping.binary;
}

void address_spaces__forget(struct address_spaces *spaces, int64_t time_ns)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&spaces->lock);

	for (struct space *old; (old = g_queue_peek_head(&spaces->ended)) &&
	                        (old->end_ns < time_ns || spaces->ended.length > MAX_ENDED);) {
		struct space *space = g_hash_table_lookup(spaces->by_pid, KEY(old->pid));

		if (space == old)
			g_hash_table_remove(spaces->by_pid, KEY(old->pid));
		for (; space; space = space->former)
			if (space->former == old)
				space->former = NULL;
		space__free(g_queue_pop_head(&spaces->ended));
	}
}

static guint first_valid(const struct space *space, int64_t time_ns)
{
	return space->exec_ns && space->exec_ns <= time_ns ? space->inherited : 0;
}

bool address_spaces__find(struct address_spaces *spaces, pid_t pid, int64_t time_ns,
                          uint64_t address, struct mapping *found)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&spaces->lock);
	const struct space *space = g_hash_table_lookup(spaces->by_pid, KEY(pid));

	while (space && space->start_ns > time_ns)
		space = space->former;
	if (!space)
		return false;
	for (guint i = space->mappings->len, first = first_valid(space, time_ns); i-- > first;) {
		const struct mapping *mapping = &g_array_index(space->mappings, struct mapping, i);

		if (address - mapping->start < mapping->size && mapping->time_ns <= time_ns) {
			*found = *mapping;
			return true;
		}
	}
	return false;
}

size_t address_spaces__read_constant(struct address_spaces *spaces, pid_t pid, uint64_t address,
                                     void *buffer, size_t size)
{
	const struct space *space = living(spaces, pid);
	size_t got = 0;
	uint64_t bias;

	for (guint i = space ? space->mappings->len : 0;
	     i && !got && i-- > first_valid(space, INT64_MAX);) {
		const struct mapping *mapping = &g_array_index(space->mappings, struct mapping, i);

		if (mapping->binary &&
		    binary__bias(mapping->binary, mapping->start, mapping->offset, &bias))
			got = binary__read_constant(mapping->binary, address - bias, buffer, size);
	}
	return got;
}

static void visit_mappings(const struct space *space, const struct binary *only,
                           mapping_visitor *visit, void *context)
{
	for (guint i = first_valid(space, INT64_MAX); i < space->mappings->len; i++) {
		const struct mapping *mapping = &g_array_index(space->mappings, struct mapping, i);

		if (!only || mapping->binary == only)
			visit(context, space->pid, mapping);
	}
}

void address_spaces__each(struct address_spaces *spaces, const struct binary *binary,
                          mapping_visitor *visit, void *context)
{
	FOR_EACH_VALUE(struct space, space, spaces->by_pid)
		if (!space->end_ns)
			visit_mappings(space, binary, visit, context);
}

void address_spaces__each_of(struct address_spaces *spaces, pid_t pid, mapping_visitor *visit,
                             void *context)
{
	const struct space *space = living(spaces, pid);

	if (space)
		visit_mappings(space, NULL, visit, context);
}

bool address_spaces__have_run_out(const struct address_spaces *spaces)
{
	return binaries__have_run_out(spaces->binaries);
}
