/* Tells of each file that any process maps as code, soon after it has done so. */
#pragma once

#include "user/symbols/binary.h"

/* `file` is NULL when some were lost. */
typedef void mmap_handler(void *context, const struct mapped_file *file);

struct mmap_watch;

struct mmap_watch *mmap_watch__new(mmap_handler *handle, void *context, GError **error);
void mmap_watch__free(struct mmap_watch *watch);
DEFINE_AUTO(mmap_watch)

/* Readable when there is something to consume. */
int mmap_watch__fd(const struct mmap_watch *watch);
void mmap_watch__consume(struct mmap_watch *watch);
