#include "user/symbols/debug_file.h"

#include "user/base/procfs.h"

#include <elfutils/libdwelf.h>
#include <zlib.h>

#define DEBUG_ROOT "/usr/lib/debug"

enum {
	MAX_BUILD_ID_BYTES = 64,
	MAX_CHECKSUMMED_BYTES = 1 << 30,
};

/* A file is known by its build ID, or failing that by its checksum. */
struct identity {
	const void *build_id;
	ssize_t size;
	GElf_Word checksum;
};

void debug_file__free(struct debug_file *file)
{
	if (!file)
		return;
	elf_file__free(file->elf);
	close_fd(&file->fd);
	g_free(file);
}

static uint32_t checksum_of(int fd)
{
	uint8_t chunk[1 << 16];
	uLong checksum = 0;
	off_t done = 0;

	for (ssize_t got;
	     done < MAX_CHECKSUMMED_BYTES && (got = pread(fd, chunk, sizeof(chunk), done)) > 0;
	     done += got)
		checksum = crc32(checksum, chunk, got);
	return checksum;
}

static ssize_t build_id_of(struct elf_file *elf, const void **build_id)
{
	ssize_t size = elf_file__size_of(elf, ".note") <= MAX_SECTION_BYTES
	                       ? dwelf_elf_gnu_build_id(elf_file__handle(elf), build_id)
	                       : 0;

	return size > 1 && size <= MAX_BUILD_ID_BYTES ? size : 0;
}

static struct debug_file *try_path(const struct binary *binary, const char *path,
                                   const struct identity *wanted)
{
	AUTO(debug_file) *file = g_new(struct debug_file, 1);
	const void *build_id = NULL;

	file->fd = open_in_root(binary->root, path);
	file->elf = file->fd < 0 ? NULL : elf_file__new(file->fd);
	if (!file->elf)
		return NULL;

	bool matches = wanted->size ? build_id_of(file->elf, &build_id) == wanted->size &&
	                                      !memcmp(build_id, wanted->build_id, wanted->size)
	                            : checksum_of(file->fd) == wanted->checksum;

	return matches ? g_steal_pointer(&file) : NULL;
}

static struct debug_file *try_build_id(const struct binary *binary, const struct identity *wanted)
{
	g_autoptr(GString) path = g_string_new(DEBUG_ROOT "/.build-id/");

	for (ssize_t i = 0; i < wanted->size; i++)
		g_string_append_printf(path, "%02x%s", ((const uint8_t *)wanted->build_id)[i],
		                       i ? "" : "/");
	return wanted->size ? try_path(binary, g_string_append(path, ".debug")->str, wanted) : NULL;
}

struct debug_file *debug_file__of(const struct binary *binary, struct elf_file *elf)
{
	struct identity wanted = { 0 };
	g_autofree char *folder = g_path_get_dirname(binary->path);
	const char *link =
		elf_file__size_of(elf, ".gnu_debuglink") < PATH_MAX
			? dwelf_elf_gnu_debuglink(elf_file__handle(elf), &wanted.checksum)
			: NULL;
	const char *const places[][2] = { { "/", "" }, { "/", ".debug" }, { DEBUG_ROOT, "" } };

	wanted.size = build_id_of(elf, &wanted.build_id);

	struct debug_file *file = try_build_id(binary, &wanted);

	for (size_t i = 0; !file && link && i < G_N_ELEMENTS(places); i++) {
		g_autofree char *path =
			g_build_filename(places[i][0], folder, places[i][1], link, NULL);

		if (strcmp(path, binary->path) != 0)
			file = try_path(binary, path, &wanted);
	}
	return file;
}

struct debug_file *debug_file__shared(const struct binary *binary, const char *path,
                                      const void *build_id, size_t size)
{
	struct identity wanted = { build_id, (ssize_t)size };

	if (!size || size > MAX_BUILD_ID_BYTES)
		return NULL;
	return try_build_id(binary, &wanted) ?: try_path(binary, path, &wanted);
}
