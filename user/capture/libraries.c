#include "user/capture/libraries.h"

#include "user/base/procfs.h"
#include "user/capture/library_search.h"
#include "user/capture/opt_in.h"

#include <fcntl.h>
#include <sys/stat.h>

enum {
	MAX_LIBRARIES = 64
};

struct library {
	int fd;
	struct probe_set *set;
	int64_t attached_ns;
};

struct libraries {
	struct programs *programs;
	struct apis *apis;
	struct coverage *coverage;
	GArray *notes;
	const struct interests *interests;
	GHashTable *by_inode;
	struct stat *probed_files; /* of each `--probe` that gives a path */
	uint64_t found_probes;
};

static void library__free(struct library *library)
{
	probe_set__free(library->set);
	close_fd(&library->fd);
	g_free(library);
}

static guint probe_count(const struct libraries *libraries)
{
	return interests__has_probes(libraries->interests) ? libraries->interests->probes->len : 0;
}

static const struct named_probe *probe_at(const struct libraries *libraries, guint index)
{
	return &g_array_index(libraries->interests->probes, struct named_probe, index);
}

struct libraries *libraries__new(struct programs *programs, struct apis *apis,
                                 struct coverage *coverage, GArray *notes,
                                 const struct interests *interests)
{
	struct libraries *libraries = g_new(struct libraries, 1);

	*libraries = (struct libraries){ programs, apis,      coverage,
		                         notes,    interests, integer_map_new(library__free) };
	libraries->probed_files = g_new0(struct stat, probe_count(libraries));
	return libraries;
}

void libraries__free(struct libraries *libraries)
{
	if (!libraries)
		return;
	g_hash_table_unref(libraries->by_inode);
	g_free(libraries->probed_files);
	g_free(libraries);
}

/* libGL, libGL.so and libGL.so.1 all name libGL.so.1.7.0. */
static bool is_named(const char *path, const char *name)
{
	g_autofree char *base = g_path_get_basename(path);

	return g_str_has_prefix(base, name) && strchr(". ", base[strlen(name)]);
}

uint64_t libraries__probes_for(const struct libraries *libraries, int fd, const char *path)
{
	struct stat status = { 0 };
	uint64_t probes = 0;

	if (probe_count(libraries))
		fstat(fd, &status);
	for (guint i = 0; i < probe_count(libraries); i++) {
		const struct stat *named = &libraries->probed_files[i];

		if (named->st_ino ? named->st_ino == status.st_ino && named->st_dev == status.st_dev
		                  : is_named(path, probe_at(libraries, i)->library))
			probes |= UINT64_C(1) << i;
	}
	return probes;
}

static void add_hook(struct libraries *libraries, struct probe_set *set, const struct hook *hook)
{
	const struct api *api = apis__add(libraries->apis, hook->symbol, hook->export);
	const struct sites *sites = &hook->sites;

	if (!api)
		return;

	programs__describe_api(libraries->programs, api, hook->subject_field);
	for (int i = 0; i < sites->return_count; i++)
		probe_set__add(set, sites->returns[i],
		               (union site_cookie){ .api = api->id, .role = SITE_EXIT });
	probe_set__add(
		set, sites->entry.offset,
		(union site_cookie){ .api = api->id,
	                             .role = sites->return_count ? SITE_ENTRY : SITE_ENTRY_BLIND,
	                             .stack_words = sites->stack_growth / 8 });
}

int64_t libraries__attach(struct libraries *libraries, int fd, const char *path,
                          const struct inspection *inspection)
{
	bool has_news = inspection->hooks->len || inspection->passed_over;
	uint64_t inode = has_news ? programs__inode_of(libraries->programs, fd) : 0;
	struct library *library = g_hash_table_lookup(libraries->by_inode, KEY(inode));
	g_autoptr(GError) error = NULL;

	if (library || !inode)
		return library ? library->attached_ns : 0;
	if (g_hash_table_size(libraries->by_inode) == MAX_LIBRARIES) {
		notes__add(libraries->notes, (struct note){ NOTE_WARNING, "attach_failed" },
		           "%s is not probed: the limit is %d libraries", path, MAX_LIBRARIES);
		return 0;
	}
	library = g_new0(struct library, 1);
	library->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	library->set = probe_set__new(libraries->programs, library->fd);
	g_hash_table_insert(libraries->by_inode, KEY(inode), library);
	libraries->found_probes |= inspection->found_probes;
	FOR_EACH_ITEM(struct hook, hook, inspection->hooks)
		add_hook(libraries, library->set, hook);
	if (inspection->passed_over)
		notes__add(libraries->notes,
		           (struct note){ NOTE_WARNING, "unprobed_functions",
		                          .count = inspection->passed_over },
		           "%u functions of %s have no site that is safe to probe, so their calls "
		           "are missing",
		           inspection->passed_over, path);
	if (!inspection->hooks->len)
		return 0;
	if (programs__has_other_user(libraries->programs, inode))
		coverage__note_neighbour(libraries->coverage);
	if (coverage__add_sets(libraries->coverage, NULL, library->set, &error))
		library->attached_ns = now_ns();
	else
		notes__add(libraries->notes, (struct note){ NOTE_WARNING, "attach_failed" },
		           "%s: %s", path, error->message);
	return library->attached_ns;
}

/* Gives the probes that are about the file, and have no function in it. */
static uint64_t add_ahead(struct libraries *libraries, pid_t pid, const char *path)
{
	AUTO_CLOSE int fd = path ? procfs__open_in_root(pid, path) : -1;

	if (fd < 0)
		return 0;

	uint64_t probes = libraries__probes_for(libraries, fd, path);
	AUTO(inspection) *inspection = inspection__new(fd, libraries->interests, probes);

	libraries__attach(libraries, fd, path, inspection);
	return probes & ~inspection->found_probes;
}

static uint64_t add_by_name(struct libraries *libraries, pid_t pid, char *const *command,
                            char *const *environment, const char *name)
{
	g_autoptr(GPtrArray) paths =
		command ? library_search__for_command(pid, name, command, environment)
			: library_search__for_process(pid, name);
	uint64_t missing = 0;

	for (guint i = 0; i < paths->len; i++)
		missing |= add_ahead(libraries, pid, paths->pdata[i]);
	return missing;
}

static bool add_probes(struct libraries *libraries, pid_t pid, char *const *command,
                       char *const *environment, GError **error)
{
	uint64_t missing = 0;

	for (guint i = 0; i < probe_count(libraries); i++) {
		const char *path = probe_at(libraries, i)->library;
		AUTO_CLOSE int fd = *path == '/' ? procfs__open_in_root(pid, path) : -1;

		if (*path == '/' && (fd < 0 || fstat(fd, &libraries->probed_files[i])))
			return fail_errno(error, "--probe: cannot read %s", path);
	}
	for (guint i = 0; i < probe_count(libraries); i++) {
		const char *library = probe_at(libraries, i)->library;

		missing |= *library == '/'
		                   ? add_ahead(libraries, pid, library)
		                   : add_by_name(libraries, pid, command, environment, library);
	}
	missing &= ~libraries->found_probes;
	if (!missing)
		return true;

	const struct named_probe *probe = probe_at(libraries, __builtin_ctzll(missing));

	return fail(error,
	            "--probe: %s has no function %s that can be probed; nm -D lists them, marked T "
	            "or W",
	            probe->library, probe->symbol);
}

bool libraries__look_ahead(struct libraries *libraries, pid_t pid, char *const *command,
                           char *const *environment, GError **error)
{
	const struct interests *interests = libraries->interests;

	if (!add_probes(libraries, pid, command, environment, error))
		return false;
	if (!command)
		return true;

	g_autofree char *program = library_search__program(pid, command[0], environment);

	add_ahead(libraries, pid, program);
	if (interests->gpu_times)
		add_ahead(libraries, pid, g_environ_getenv((char **)environment, CUPTI_VARIABLE));
	if (interests->nccl)
		add_by_name(libraries, pid, command, environment, "libnccl.so.2");
	if (interests->nvtx_shim) {
		add_ahead(libraries, pid, g_environ_getenv((char **)environment, NVTX_VARIABLE));
	} else if (interests->nvtx) {
		add_by_name(libraries, pid, command, environment, "libnvToolsExt.so.1");
		add_by_name(libraries, pid, command, environment, "libnvtx3interop.so.1");
	}
	return true;
}

void libraries__report(struct libraries *libraries)
{
	for (guint i = 0; i < probe_count(libraries); i++)
		if (!(libraries->found_probes >> i & 1))
			notes__add(
				libraries->notes, (struct note){ NOTE_WARNING, "probe_not_found" },
				"--probe: no traced process loaded a %s that has the function %s",
				probe_at(libraries, i)->library, probe_at(libraries, i)->symbol);
}
