/* Tells of each file that any process maps as code, soon after it has done so. */
#pragma once

#include "user/base/base.h"

struct mapped_file {
	pid_t pid;
	int64_t time_ns;
	uint64_t start, size, offset;
	dev_t device;
	ino_t inode;
	const char *path;
};

/* `file` is NULL when some were lost. */
typedef void mmap_handler(void *context, const struct mapped_file *file);

struct mmap_watch;

struct mmap_watch *mmap_watch__new(mmap_handler *handle, void *context, GError **error);
void mmap_watch__free(struct mmap_watch *watch);
DEFINE_AUTO(mmap_watch)

/* Readable when there is something to consume. */
int mmap_watch__fd(const struct mmap_watch *watch);
void mmap_watch__consume(struct mmap_watch *watch);
