#include "user/capture/drivers.h"

#include "user/base/procfs.h"
#include "user/capture/library_search.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <sys/stat.h>

#define LOADED_EARLY                                                                               \
	"libcuda was loaded before probes were on it; --libcuda PATH puts them there first"

enum {
	IDLE_DRIVERS_KEPT = 8
};

struct drivers {
	struct programs *programs;
	struct apis *apis;
	struct prober prober;
	GArray *notes;
	enum detail detail;
	GPtrArray *all;
	GHashTable *by_inode;
	bool started;
};

struct drivers *drivers__new(struct programs *programs, struct apis *apis, struct prober prober,
                             GArray *notes, enum detail detail)
{
	struct drivers *drivers = g_new(struct drivers, 1);

	*drivers = (struct drivers){
		.programs = programs,
		.apis = apis,
		.prober = prober,
		.notes = notes,
		.detail = detail,
		.all = g_ptr_array_new_with_free_func((GDestroyNotify)driver__free),
		.by_inode = integer_map_new(NULL),
	};
	return drivers;
}

void drivers__free(struct drivers *drivers)
{
	if (!drivers)
		return;
	g_hash_table_unref(drivers->by_inode);
	g_ptr_array_unref(drivers->all);
	g_free(drivers);
}

static void report_sites(struct drivers *drivers, const struct driver *driver)
{
	if (driver->fallbacks)
		notes__add(
			drivers->notes,
			(struct note){ NOTE_WARNING, "fallback_sites", .count = driver->fallbacks },
			"%u exports of %s are not of a shape that we know, so their probes cost "
			"more and can leave a [uprobes] mapping in the process",
			driver->fallbacks, driver->path);
	if (driver->untimed)
		notes__add(
			drivers->notes,
			(struct note){ NOTE_WARNING, "unprobed_exports", .count = driver->untimed },
			"%u exports of %s cannot be probed, so their calls are missing",
			driver->untimed, driver->path);
	if (driver->omitted_error_sites)
		notes__add(drivers->notes,
		           (struct note){ NOTE_WARNING, "error_sites_omitted",
		                          .count = driver->omitted_error_sites },
		           "shadow stacks may be on, so only the timed exports of %s report errors",
		           driver->path);
}

static bool attach(struct drivers *drivers, struct driver *driver, GError **error)
{
	report_sites(drivers, driver);
	if (!drivers->prober.attach(drivers->prober.context, driver, error)) {
		g_prefix_error(error, "%s: ", driver->path);
		return false;
	}
	driver->attached_ns = now_ns();
	return true;
}

/* Containers can bring copies of their own for as long as a service runs. */
static void release_unused(struct drivers *drivers)
{
	g_autoptr(GArray) mappings = programs__driver_mappings(drivers->programs, 0);
	g_autoptr(GHashTable) used = integer_map_new(NULL);
	g_autoptr(GList) inodes = g_hash_table_get_keys(drivers->by_inode);
	guint index;

	FOR_EACH_ITEM(struct driver_mapping, mapping, mappings)
		g_hash_table_add(used, KEY(mapping->inode));
	for (const GList *inode = inodes; inode; inode = inode->next) {
		struct driver *driver = g_hash_table_lookup(drivers->by_inode, inode->data);

		/* The first few are the machine's own, which its next job will load. */
		if (g_hash_table_contains(used, inode->data) ||
		    !g_ptr_array_find(drivers->all, driver, &index) || index < IDLE_DRIVERS_KEPT)
			continue;
		bpf_map_delete_elem(bpf_map__fd(drivers->programs->skeleton->maps.driver_inodes),
		                    &inode->data);
		g_hash_table_remove(drivers->by_inode, inode->data);
		drivers->prober.release(drivers->prober.context,
		                        g_ptr_array_steal_index(drivers->all, index));
	}
}

static bool has_room(struct drivers *drivers, const char *path)
{
	if (drivers->prober.release && drivers->started && drivers->all->len > IDLE_DRIVERS_KEPT)
		release_unused(drivers);
	if (drivers->all->len == MAX_DRIVERS)
		notes__add(drivers->notes, (struct note){ NOTE_WARNING, "attach_failed" },
		           "%s is not probed: the limit is %d different drivers", path,
		           MAX_DRIVERS);
	return drivers->all->len < MAX_DRIVERS;
}

/* Takes `fd`. NULL if the file is no driver. */
static struct driver *add(struct drivers *drivers, int fd, const char *path)
{
	AUTO_CLOSE int file = fd;
	uint64_t inode = file < 0 ? 0 : programs__inode_of(drivers->programs, file);
	struct driver *driver = g_hash_table_lookup(drivers->by_inode, KEY(inode));
	g_autoptr(GError) error = NULL;

	if (driver || !inode || !has_room(drivers, path))
		return driver;
	driver = driver__plan(drivers->programs, drivers->apis, steal_fd(&file), path,
	                      drivers->detail);
	if (!driver)
		return NULL;
	g_ptr_array_add(drivers->all, driver);
	g_hash_table_insert(drivers->by_inode, KEY(inode), driver);
	bpf_map_update_elem(bpf_map__fd(drivers->programs->skeleton->maps.driver_inodes), &inode,
	                    &(uint8_t){ true }, BPF_ANY);
	if (drivers->started && !attach(drivers, driver, &error))
		notes__add(drivers->notes, (struct note){ NOTE_WARNING, "attach_failed" }, "%s",
		           error->message);
	return driver;
}

bool drivers__add_file(struct drivers *drivers, const char *path, GError **error)
{
	g_autofree char *file = g_file_test(path, G_FILE_TEST_IS_DIR)
	                                ? g_build_filename(path, DRIVER_FILE, NULL)
	                                : g_strdup(path);
	int fd = open(file, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (fd < 0)
		return fail_errno(error, "cannot read --libcuda %s", file);
	return add(drivers, fd, file) ||
	       fail(error, "%s exports no CUDA driver functions: give --libcuda a libcuda.so.1",
	            file);
}

void drivers__add_candidates(struct drivers *drivers, pid_t pid, GPtrArray *paths)
{
	for (guint i = 0; i < paths->len; i++)
		add(drivers, procfs__open_in_root(pid, paths->pdata[i]), paths->pdata[i]);
	g_ptr_array_unref(paths);
}

static struct driver *add_mapped(struct drivers *drivers, const struct driver_mapping *mapping)
{
	struct driver *driver = g_hash_table_lookup(drivers->by_inode, KEY(mapping->inode));
	pid_t pid = (pid_t)mapping->pid;
	g_autofree char *path = NULL;

	if (driver)
		return driver;

	int fd = procfs__open_mapping((pid_t)mapping->tid, mapping->start, mapping->end, &path);

	if (fd < 0 && errno != ENOENT && errno != ESRCH)
		notes__add(drivers->notes, (struct note){ NOTE_WARNING, "attach_failed", pid },
		           "cannot open the libcuda of process %d (%s): use sudo, or add "
		           "CAP_SYS_PTRACE and CAP_CHECKPOINT_RESTORE",
		           pid, g_strerror(errno));
	return add(drivers, fd, path);
}

static void look_for_neighbours(struct drivers *drivers, const GArray *mappings)
{
	FOR_EACH_ITEM(struct driver_mapping, mapping, mappings)
		if (!mapping->selected &&
		    g_hash_table_contains(drivers->by_inode, KEY(mapping->inode)))
			drivers->prober.note_neighbour(drivers->prober.context);
}

bool drivers__start(struct drivers *drivers, GError **error)
{
	g_autoptr(GArray) mappings = programs__driver_mappings(drivers->programs, 0);

	FOR_EACH_ITEM(struct driver_mapping, mapping, mappings) {
		if (!mapping->selected)
			continue;
		add_mapped(drivers, mapping);
		drivers->prober.note_user(drivers->prober.context, (pid_t)mapping->pid,
		                          mapping->leader_exited);
		notes__add(drivers->notes,
		           (struct note){ NOTE_HAD_DRIVER, .pid = (pid_t)mapping->pid }, "%s", "");
	}
	look_for_neighbours(drivers, mappings);

	drivers->started = true;
	for (guint i = 0; i < drivers->all->len; i++)
		if (!attach(drivers, drivers->all->pdata[i], error))
			return false;
	return true;
}

static bool is_same_file(int fd, const struct mapped_file *file)
{
	struct stat status;

	/* On overlayfs and btrfs, `stat` and the mapping disagree about the device. */
	return fd >= 0 && !fstat(fd, &status) && status.st_ino == file->inode;
}

static struct driver *find_by_number(const struct drivers *drivers, const struct mapped_file *file)
{
	for (guint i = 0; i < drivers->all->len; i++)
		if (is_same_file(((struct driver *)drivers->all->pdata[i])->fd, file))
			return drivers->all->pdata[i];
	return NULL;
}

static void note_load(struct drivers *drivers, pid_t pid, const struct driver *driver,
                      int64_t time_ns)
{
	notes__add(drivers->notes, (struct note){ NOTE_LOADED_DRIVER, .pid = pid }, "%s", "");
	notes__add_gap(drivers->notes, pid, time_ns, driver ? driver->attached_ns : now_ns(),
	               LOADED_EARLY);
}

void drivers__on_mapping(struct drivers *drivers, const struct mapped_file *file, int64_t since_ns)
{
	if (file && (!file->pid || !library_search__is_named(file->path, DRIVER_FILE)))
		return;

	g_autoptr(GArray) mappings =
		programs__driver_mappings(drivers->programs, file ? file->pid : 0);
	bool is_there = false;

	FOR_EACH_ITEM(struct driver_mapping, mapping, mappings) {
		if (file && ((pid_t)mapping->pid != file->pid ||
		             mapping->start - file->start >= file->size))
			continue;
		is_there = true;
		if (mapping->selected)
			note_load(drivers, (pid_t)mapping->pid, add_mapped(drivers, mapping),
			          file ? file->time_ns : since_ns);
	}
	look_for_neighbours(drivers, mappings);
	if (file && !is_there)
		note_load(drivers, file->pid, find_by_number(drivers, file), file->time_ns);
}

const GPtrArray *drivers__all(const struct drivers *drivers)
{
	return drivers->all;
}
