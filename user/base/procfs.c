#include "user/base/procfs.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>

enum {
	MAX_FILE_BYTES = 8 << 20
};

char *read_to_end(int fd, size_t limit, size_t *size)
{
	GString *contents = g_string_new(NULL);
	char chunk[16384];
	ssize_t got = 0;

	while (contents->len < limit &&
	       (got = read(fd, chunk, MIN(sizeof(chunk), limit - contents->len))) > 0)
		g_string_append_len(contents, chunk, got);
	if (size)
		*size = contents->len;
	return g_string_free(contents, got < 0);
}

int procfs__open(pid_t pid, const char *name, int flags)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);

	return open(path, flags | O_CLOEXEC);
}

char *procfs__read(pid_t pid, const char *name, size_t *size)
{
	AUTO_CLOSE int fd = procfs__open(pid, name, O_RDONLY);

	return fd < 0 ? NULL : read_to_end(fd, MAX_FILE_BYTES, size);
}

GStrv procfs__strings(pid_t pid, const char *name)
{
	size_t size;
	g_autofree char *contents = procfs__read(pid, name, &size);
	g_autoptr(GStrvBuilder) strings = g_strv_builder_new();

	if (!contents)
		return NULL;
	for (const char *at = contents; at < contents + size; at += strlen(at) + 1)
		g_strv_builder_add(strings, at);
	return g_strv_builder_end(strings);
}

char *procfs__status(pid_t pid, const char *field)
{
	g_autofree char *status = procfs__read(pid, "status", NULL);
	g_autofree char *label = g_strconcat("\n", field, ":", NULL);
	const char *line = status ? strstr(status, label) : NULL;

	if (!line)
		return NULL;
	line += strlen(label);
	return g_strstrip(g_strndup(line, strcspn(line, "\n")));
}

int64_t procfs__status_number(pid_t pid, const char *field)
{
	g_autofree char *value = procfs__status(pid, field);

	return value ? g_ascii_strtoll(value, NULL, 10) : NONE;
}

char *procfs__link(pid_t pid, const char *name)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);

	return g_file_read_link(path, NULL);
}

pid_t procfs__living_thread(pid_t pid)
{
	g_autofree char *program = procfs__link(pid, "exe");
	g_autofree char *folder = program ? NULL : g_strdup_printf("/proc/%d/task", pid);
	g_autoptr(GDir) threads = folder ? g_dir_open(folder, 0, NULL) : NULL;

	for (const char *name; threads && (name = g_dir_read_name(threads));)
		if (strtol(name, NULL, 10) != pid)
			return (pid_t)strtol(name, NULL, 10);
	return pid;
}

/* Opening a device or a FIFO can block or act, so look before opening. */
static int reopen_regular(int path_fd)
{
	struct stat status;
	char path[32];

	if (path_fd < 0 || fstat(path_fd, &status))
		return -1;
	if (!S_ISREG(status.st_mode)) {
		errno = EINVAL;
		return -1;
	}
	g_snprintf(path, sizeof(path), "/proc/self/fd/%d", path_fd);
	return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

int open_in_root(int root, const char *path)
{
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC,
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
	};
	AUTO_CLOSE int found =
		root < 0 ? -1 : (int)syscall(SYS_openat2, root, path, &how, sizeof(how));

	return reopen_regular(found);
}

int procfs__open_in_root(pid_t pid, const char *path)
{
	AUTO_CLOSE int root = procfs__open(pid, "root", O_PATH | O_DIRECTORY);

	return open_in_root(root, path);
}

int procfs__open_mapping(pid_t pid, uint64_t start, uint64_t end, char **path)
{
	g_autofree char *name = g_strdup_printf("map_files/%" PRIx64 "-%" PRIx64, start, end);

	*path = procfs__link(pid, name);

	AUTO_CLOSE int found = procfs__open(pid, name, O_PATH);

	return reopen_regular(found);
}

/* Unlike /proc/PID/mem, this call does not ask a device's driver to read for it. */
ssize_t procfs__read_memory(pid_t pid, uint64_t address, void *buffer, size_t size)
{
	struct iovec local = { buffer, size }, remote = { (void *)address, size };

	return process_vm_readv(pid, &local, 1, &remote, 1, 0);
}
