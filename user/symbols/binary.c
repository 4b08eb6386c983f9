#include "user/symbols/binary.h"

#include "user/base/procfs.h"
#include "user/symbols/elf_file.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum {
	MAX_BINARIES = 8192,
	MAX_ROOTS = 512,
};

struct root {
	int fd;
	uint64_t mount, inode;
};

struct entry {
	struct binary binary;
	struct stat status;
};

struct binaries {
	GPtrArray *all;
	GHashTable *by_identity;
	GArray *roots;
	bool has_run_out;
};

static void entry__free(struct entry *entry)
{
	close_fd(&entry->binary.fd);
	g_array_unref(entry->binary.segments);
	g_free(entry->binary.path);
	g_free(entry);
}

struct binaries *binaries__new(void)
{
	struct binaries *binaries = g_new(struct binaries, 1);

	*binaries = (struct binaries){
		g_ptr_array_new_with_free_func((GDestroyNotify)entry__free),
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		ARRAY_OF(struct root),
	};
	return binaries;
}

void binaries__free(struct binaries *binaries)
{
	FOR_EACH_ITEM(struct root, root, binaries->roots)
		close_fd(&root->fd);
	g_array_unref(binaries->roots);
	g_hash_table_unref(binaries->by_identity);
	g_ptr_array_unref(binaries->all);
	g_free(binaries);
}

/* Each may come to need a debug file too, and probes need the other half of our descriptors. */
static bool has_room(struct binaries *binaries, guint count, guint limit)
{
	bool is_full = count == limit ||
	               binaries->all->len + binaries->roots->len >= sysconf(_SC_OPEN_MAX) / 4;

	binaries->has_run_out |= is_full;
	return !is_full;
}

bool binaries__have_run_out(const struct binaries *binaries)
{
	return binaries->has_run_out;
}

int binaries__root_of(struct binaries *binaries, pid_t pid)
{
	AUTO_CLOSE int fd = procfs__open(procfs__living_thread(pid), "root", O_PATH | O_DIRECTORY);
	struct statx status;

	if (fd < 0 || statx(fd, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &status))
		return -1;
	FOR_EACH_ITEM(struct root, root, binaries->roots)
		if (root->mount == status.stx_mnt_id && root->inode == status.stx_ino)
			return root->fd;
	if (!has_room(binaries, binaries->roots->len, MAX_ROOTS))
		return -1;
	g_array_append_vals(binaries->roots,
	                    &(struct root){ fd, status.stx_mnt_id, status.stx_ino }, 1);
	return steal_fd(&fd);
}

/* Every process has the same one. Its section headers come last. */
static int copy_own_vdso(void)
{
	const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
	AUTO_CLOSE int fd = header ? memfd_create("vdso", MFD_CLOEXEC) : -1;

	return fd >= 0 && write(fd, header,
	                        header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr)) > 0
	               ? steal_fd(&fd)
	               : -1;
}

static int keep_if_same(int fd, const struct mapped_file *file)
{
	struct stat status;

	if (fd >= 0 && (fstat(fd, &status) || status.st_ino != file->inode))
		close_fd(&fd);
	return fd;
}

static int open_file(const struct mapped_file *file, int root)
{
	g_autofree char *path = NULL;

	if (!file->inode)
		return copy_own_vdso();

	int fd = keep_if_same(procfs__open_mapping(file->reader ?: file->pid, file->start,
	                                           file->start + file->size, &path),
	                      file);

	return fd >= 0 ? fd : keep_if_same(open_in_root(root, file->path), file);
}

static bool is_unchanged(const struct entry *entry)
{
	struct stat now;

	return !fstat(entry->binary.fd, &now) && now.st_size == entry->status.st_size &&
	       !memcmp(&now.st_mtim, &entry->status.st_mtim, sizeof(now.st_mtim));
}

const struct binary *binaries__open(struct binaries *binaries, const struct mapped_file *file,
                                    int root)
{
	if (!file->inode && strcmp(file->path, "[vdso]") != 0)
		return NULL;

	g_autofree char *identity = g_strdup_printf("%lx %lx", file->device, file->inode);
	struct entry *entry = g_hash_table_lookup(binaries->by_identity, identity);

	if (entry && is_unchanged(entry))
		return &entry->binary;

	AUTO_CLOSE int fd =
		has_room(binaries, binaries->all->len, MAX_BINARIES) ? open_file(file, root) : -1;
	AUTO(elf_file) *elf = fd < 0 ? NULL : elf_file__new(fd);

	if (!elf)
		return NULL;
	entry = g_new0(struct entry, 1);
	fstat(fd, &entry->status);
	entry->binary = (struct binary){ steal_fd(&fd), root, g_strdup(file->path),
		                         g_array_ref(elf_file__segments(elf)) };
	g_ptr_array_add(binaries->all, entry);
	g_hash_table_insert(binaries->by_identity, g_steal_pointer(&identity), entry);
	return &entry->binary;
}

bool binary__address_of(const struct binary *binary, uint64_t offset, uint64_t *address)
{
	FOR_EACH_ITEM(GElf_Phdr, segment, binary->segments) {
		if (segment->p_type == PT_LOAD && offset - segment->p_offset < segment->p_filesz) {
			*address = offset - segment->p_offset + segment->p_vaddr;
			return true;
		}
	}
	return false;
}

bool binary__bias(const struct binary *binary, uint64_t start, uint64_t offset, uint64_t *bias)
{
	/* The mapping's first page may begin in the segment before. */
	FOR_EACH_ITEM(GElf_Phdr, segment, binary->segments) {
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
		    offset < segment->p_offset + segment->p_filesz) {
			*bias = start - (offset - segment->p_offset + segment->p_vaddr);
			return true;
		}
	}
	return false;
}

size_t binary__read_constant(const struct binary *binary, uint64_t address, void *buffer,
                             size_t size)
{
	FOR_EACH_ITEM(GElf_Phdr, segment, binary->segments) {
		uint64_t within = address - segment->p_vaddr;

		if (segment->p_type != PT_LOAD || segment->p_flags & PF_W ||
		    within >= segment->p_filesz)
			continue;

		ssize_t got = pread(binary->fd, buffer, MIN(size, segment->p_filesz - within),
		                    (off_t)(segment->p_offset + within));

		return MAX(got, 0);
	}
	return 0;
}
