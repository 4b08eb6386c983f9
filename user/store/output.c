#include "user/store/output.h"

#include <fcntl.h>
#include <glib/gstdio.h>
#include <sys/stat.h>

#define DEFAULT_STEM "trace"
#define SUFFIX ".db"

struct output {
	const struct invoker *invoker;
	char *name;
	char *path;
	char *reserved; /* the empty file that we made, until it is committed */
	bool is_named;  /* by the user */
};

static bool cannot_write(const struct output *output, GError **error)
{
	return fail_errno(error, "cannot write %s (choose another place with -o)", output->name);
}

static bool resolve(struct output *output, GError **error)
{
	g_autofree char *folder = g_path_get_dirname(output->name);
	g_autofree char *base = g_path_get_basename(output->name);
	g_autofree char *real_folder = realpath(folder, NULL);

	if (!real_folder)
		return cannot_write(output, error);
	g_free(output->path);
	output->path = g_build_filename(real_folder, base, NULL);
	return true;
}

static bool create(struct output *output, bool beside, GError **error)
{
	g_autofree char *path = g_strconcat(output->path, beside ? ".XXXXXX" : "", NULL);
	AUTO_CLOSE int fd = beside ? g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600)
	                           : open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0)
		return cannot_write(output, error);
	output->reserved = g_steal_pointer(&path);
	return true;
}

static unsigned int highest_number(const char *stem, const char *suffix)
{
	g_autofree char *place = g_path_get_dirname(stem);
	g_autofree char *start = g_path_get_basename(stem);
	g_autoptr(GDir) folder = g_dir_open(place, 0, NULL);
	unsigned int highest = 0;
	char *rest;

	for (const char *name; folder && (name = g_dir_read_name(folder));) {
		uint64_t number = g_str_has_prefix(name, start)
		                          ? g_ascii_strtoull(name + strlen(start), &rest, 10)
		                          : 0;

		if (number && number < G_MAXINT32 && !strcmp(rest, suffix))
			highest = MAX(highest, number);
	}
	return highest;
}

static bool reserve_next_free(struct output *output, const char *stem, const char *suffix,
                              GError **error)
{
	for (unsigned int number = highest_number(stem, suffix) + 1;; number++) {
		g_autoptr(GError) failure = NULL;

		g_free(output->name);
		output->name = g_strdup_printf("%s%u%s", stem, number, suffix);
		if (resolve(output, &failure) && create(output, false, &failure))
			return true;
		if (failure->code != EEXIST) {
			g_propagate_error(error, g_steal_pointer(&failure));
			return false;
		}
	}
}

static bool take_name(struct output *output, const char *pattern, GError **error)
{
	GString *name = g_string_new(pattern);

	g_string_replace(name, "%h", g_get_host_name(), 0);
	output->name = g_string_free(name, false);
	if (!*output->name || g_str_has_suffix(output->name, "/"))
		return fail(error, "'%s' is not a file name: give -o one, such as trace.db",
		            output->name);
	return resolve(output, error);
}

static bool reserve_named(struct output *output, const char *pattern, bool force, GError **error)
{
	struct stat status;

	if (!take_name(output, pattern, error))
		return false;
	if (lstat(output->path, &status))
		return create(output, false, error);
	if (!S_ISREG(status.st_mode))
		return fail(error, "%s is %s: give -o the name of a file", output->name,
		            S_ISDIR(status.st_mode)   ? "a folder"
		            : S_ISLNK(status.st_mode) ? "a symbolic link"
		                                      : "not a regular file");
	if (!force)
		return fail(error, "%s exists: add --force to replace it", output->name);
	return create(output, true, error);
}

struct output *output__reserve(const struct invoker *invoker, const char *pattern, bool force,
                               GError **error)
{
	AUTO(output) *output = g_new0(struct output, 1);

	output->invoker = invoker;
	invoker__enter(invoker);

	bool reserved = pattern ? reserve_named(output, pattern, force, error)
	                        : reserve_next_free(output, DEFAULT_STEM, SUFFIX, error);

	invoker__leave(invoker);
	return reserved ? g_steal_pointer(&output) : NULL;
}

bool output__commit(struct output *output, GError **error)
{
	g_autofree char *journal = g_strconcat(output->path, "-journal", NULL);

	invoker__enter(output->invoker);

	bool renamed = !rename(output->reserved, output->path);

	/* SQLite would play an old file's journal into the new one. */
	if (renamed)
		unlink(journal);
	invoker__leave(output->invoker);
	if (!renamed)
		return cannot_write(output, error);
	g_clear_pointer(&output->reserved, g_free);
	return true;
}

struct output *output__reserve_draft(const struct invoker *invoker, const char *pattern,
                                     GError **error)
{
	AUTO(output) *output = g_new0(struct output, 1);

	output->invoker = invoker;
	output->is_named = pattern;
	invoker__enter(invoker);

	bool reserved = take_name(output, pattern ?: DEFAULT_STEM SUFFIX, error) &&
	                create(output, true, error);

	invoker__leave(invoker);
	return reserved ? g_steal_pointer(&output) : NULL;
}

bool output__commit_numbered(struct output *output, GError **error)
{
	const char *suffix = g_str_has_suffix(output->name, SUFFIX) ? SUFFIX : "";
	g_autofree char *stem =
		g_strdup_printf("%.*s%s", (int)(strlen(output->name) - strlen(suffix)),
	                        output->name, output->is_named ? "-" : "");
	char *draft = g_steal_pointer(&output->reserved);

	invoker__enter(output->invoker);

	bool has_name = reserve_next_free(output, stem, suffix, error);

	invoker__leave(output->invoker);
	replace_text(&output->reserved, draft);
	return has_name && output__commit(output, error);
}

const char *output__name(const struct output *output)
{
	return output->name;
}

const char *output__path(const struct output *output)
{
	return output->path;
}

const char *output__draft(const struct output *output)
{
	return output->reserved;
}

void output__free(struct output *output)
{
	if (!output)
		return;
	if (output->reserved) {
		invoker__enter(output->invoker);
		unlink(output->reserved);
		invoker__leave(output->invoker);
	}
	g_free(output->reserved);
	g_free(output->name);
	g_free(output->path);
	g_free(output);
}
