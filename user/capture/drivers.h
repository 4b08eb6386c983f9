/* Finds each libcuda that selected processes use or may use, and has it probed once. */
#pragma once

#include "user/capture/driver.h"
#include "user/capture/mmap_watch.h"
#include "user/capture/notes.h"

/* Whoever puts probes on the drivers that are found. */
struct prober {
	void *context;
	bool (*attach)(void *context, struct driver *driver, GError **error);
	/* If not NULL, drivers that no process uses any more are let go. It then frees them. */
	void (*release)(void *context, struct driver *driver);
	void (*note_user)(void *context, pid_t pid, bool leader_exited); /* from before we began */
	void (*note_neighbour)(void *context);
};

struct drivers;

struct drivers *drivers__new(struct programs *programs, struct apis *apis, struct prober prober,
                             GArray *notes, enum detail detail);

/* After their links are closed. */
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
