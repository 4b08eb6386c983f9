/* Finds each libcuda that selected processes use or may use, and has it probed once. */
#pragma once

#include "user/capture/coverage.h"
#include "user/capture/driver.h"
#include "user/capture/mmap_watch.h"

struct drivers;

struct drivers *drivers__new(struct programs *programs, struct apis *apis,
                             struct coverage *coverage, GArray *notes, bool light);

/* After the coverage. */
void drivers__free(struct drivers *drivers);

/* A file that the user named, which may be called anything. */
bool drivers__add_file(struct drivers *drivers, const char *path, GError **error);

/* Takes `paths`, and adds those that are drivers in the process's root. */
void drivers__add_candidates(struct drivers *drivers, pid_t pid, GPtrArray *paths);

/* Adds what selected processes have mapped, and attaches to all. Later ones attach at once. */
bool drivers__start(struct drivers *drivers, GError **error);

/* `file` NULL looks at every process afresh; nothing has been missed before `since_ns`. */
void drivers__on_mapping(struct drivers *drivers, const struct mapped_file *file, int64_t since_ns);

/* Of struct driver. */
const GPtrArray *drivers__all(const struct drivers *drivers);
