#include "user/capture/library_search.h"

#include "user/base/procfs.h"
#include "user/symbols/elf_file.h"

#include <fcntl.h>

enum {
	MAX_CANDIDATES = 256,
	MAX_CACHE_BYTES = 16 << 20,
};

static const char default_folders[] =
	"/usr/lib/x86_64-linux-gnu:/usr/lib/aarch64-linux-gnu:/usr/lib64:/usr/lib:/usr/lib/wsl/lib";

struct search {
	pid_t pid;
	const char *file;
	char *folder; /* the current one */
	GPtrArray *paths;
};

/* Up to the end of ".so". */
static char *stem_of(const char *file)
{
	const char *suffix = strstr(file, ".so");

	return suffix ? g_strndup(file, suffix + 3 - file) : g_strconcat(file, ".so", NULL);
}

bool library_search__is_named(const char *path, const char *file)
{
	const char *slash = strrchr(path, '/');
	g_autofree char *stem = stem_of(file);

	return g_str_has_prefix(slash ? slash + 1 : path, stem);
}

static char *absolute(const struct search *search, const char *path)
{
	return g_build_filename(g_path_is_absolute(path) ? "/" : search->folder, path, NULL);
}

static void add_path(struct search *search, const char *path)
{
	if (search->paths->len < MAX_CANDIDATES)
		g_ptr_array_add(search->paths, absolute(search, path));
}

static void add_folders(struct search *search, const char *list)
{
	g_auto(GStrv) folders = g_strsplit_set(list, ":;", MAX_CANDIDATES);

	for (char **folder = folders; *folder; folder++) {
		g_autofree char *path = g_build_filename(*folder, search->file, NULL);

		add_path(search, path);
	}
}

/* Arguments count too: `env` and `sh -c` set the path there, and `dlopen` may be given a file. */
static void add_mentions(struct search *search, char *const *strings)
{
	g_autofree char *stem = stem_of(search->file);

	for (char *const *string = strings; string && *string; string++) {
		const char *setting = strstr(*string, "LD_LIBRARY_PATH=");

		if (setting) {
			g_auto(GStrv) words = NULL;

			setting += strlen("LD_LIBRARY_PATH=");
			add_folders(search, setting);
			if (g_shell_parse_argv(setting, NULL, &words, NULL))
				add_folders(search, words[0]);
		} else if (strstr(*string, stem)) {
			g_auto(GStrv) words = g_strsplit_set(*string, " =:'\"", MAX_CANDIDATES);

			for (char **word = words; *word; word++)
				if (library_search__is_named(*word, search->file))
					add_path(search, *word);
		}
	}
}

static void add_run_path(struct search *search, const char *program)
{
	AUTO_CLOSE int fd = program ? procfs__open_in_root(search->pid, program) : -1;
	AUTO(elf_file) *file = fd < 0 ? NULL : elf_file__new(fd);
	const char *run_path = file ? elf_file__run_path(file) : NULL;

	if (!run_path || strlen(run_path) > PATH_MAX)
		return;

	g_autofree char *name = g_strdup_printf("fd/%d", fd);
	g_autofree char *resolved = procfs__link(getpid(), name);
	g_autofree char *origin = g_path_get_dirname(resolved ?: program);
	g_autoptr(GString) folders = g_string_new(run_path);

	g_string_replace(folders, "${ORIGIN}", origin, 0);
	g_string_replace(folders, "$ORIGIN", origin, 0);
	add_folders(search, folders->str);
}

/* Every format of the loader's cache ends in a table of plain strings. */
static void add_cached(struct search *search)
{
	AUTO_CLOSE int fd = procfs__open_in_root(search->pid, "/etc/ld.so.cache");
	size_t size = 0;
	g_autofree char *cache = fd < 0 ? NULL : read_to_end(fd, MAX_CACHE_BYTES, &size);

	for (const char *text = cache; cache && text < cache + size; text += strlen(text) + 1)
		if (*text == '/' && g_str_has_prefix(strrchr(text, '/') + 1, search->file) &&
		    library_search__is_named(text, search->file))
			add_path(search, text);
}

static struct search search__begin(pid_t pid, const char *file)
{
	return (struct search){
		.pid = pid,
		.file = file,
		.folder = procfs__link(pid, "cwd") ?: g_strdup("/"),
		.paths = g_ptr_array_new_with_free_func(g_free),
	};
}

static GPtrArray *search__finish(struct search *search, const char *program, char *const *arguments,
                                 char *const *environment)
{
	add_mentions(search, environment);
	add_mentions(search, arguments);
	add_run_path(search, program);
	add_cached(search);
	add_folders(search, default_folders);
	g_free(search->folder);
	return search->paths;
}

GPtrArray *library_search__for_process(pid_t pid, const char *file)
{
	struct search search = search__begin(pid, file);
	g_autofree char *program = procfs__link(pid, "exe");
	g_auto(GStrv) arguments = procfs__strings(pid, "cmdline");
	g_auto(GStrv) environment = procfs__strings(pid, "environ");

	return search__finish(&search, program, arguments, environment);
}

char *library_search__program(pid_t pid, const char *name, char *const *environment)
{
	g_auto(GStrv) folders =
		g_strsplit(g_environ_getenv((char **)environment, "PATH") ?: "", ":", -1);
	g_autofree char *current = procfs__link(pid, "cwd");
	struct search search = { .folder = current ?: "/" };

	for (char **folder = folders; *folder && !strchr(name, '/'); folder++) {
		g_autofree char *path = g_build_filename(*folder, name, NULL);

		if (!access(path, X_OK))
			return absolute(&search, path);
	}
	return absolute(&search, name);
}

GPtrArray *library_search__for_command(pid_t pid, const char *file, char *const *arguments,
                                       char *const *environment)
{
	struct search search = search__begin(pid, file);
	g_autofree char *program = library_search__program(pid, arguments[0], environment);

	return search__finish(&search, program, arguments, environment);
}
