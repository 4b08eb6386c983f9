/* A file that some process runs code from. It is opened once, and stays open until the end. */
#pragma once

#include "user/base/base.h"

/* It never changes, so any thread may use it. */
struct binary {
	int fd;
	int root; /* of the process that it was first seen in; its debug files are sought there */
	char *path;
	GArray *segments; /* of GElf_Phdr */
};

/* Code in a process's memory. */
struct mapped_file {
	pid_t pid;
	int64_t time_ns;
	uint64_t start, size, offset;
	dev_t device;
	ino_t inode; /* 0 if it is in no file */
	const char *path;
	pid_t reader; /* a thread that lives, if the leader does not; else 0 */
};

struct binaries *binaries__new(void);
void binaries__free(struct binaries *binaries);

/* A descriptor that lasts as long as the binaries, or -1 if the process is gone. */
int binaries__root_of(struct binaries *binaries, pid_t pid);
/* NULL unless it is an ELF file that can be read. `root` serves if the process is gone. */
const struct binary *binaries__open(struct binaries *binaries, const struct mapped_file *file,
                                    int root);

/* Whether a file was passed over because too many are open. */
bool binaries__have_run_out(const struct binaries *binaries);

/* Between offsets in the file and the addresses that the file's own tables use. */
bool binary__address_of(const struct binary *binary, uint64_t offset, uint64_t *address);
/* What is added to those addresses in a process that has code from `offset` at `start`. */
bool binary__bias(const struct binary *binary, uint64_t start, uint64_t offset, uint64_t *bias);
/* Reads what no process can have changed, and gives its size, or 0. */
size_t binary__read_constant(const struct binary *binary, uint64_t address, void *buffer,
                             size_t size);
