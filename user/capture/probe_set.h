/* Sites in one file that are attached together, in whichever way the kernel allows. */
#pragma once

#include "user/capture/programs.h"

struct probe_set;

/* `file` must stay open. */
struct probe_set *probe_set__new(struct programs *programs, int file);

/* After all its links are closed. */
void probe_set__free(struct probe_set *set);

/* Sites go live in the order in which they were added. */
void probe_set__add(struct probe_set *set, uint64_t offset, union site_cookie cookie);

/* Attaches to our own program's entry point, which has run already, and detaches. */
bool probe_set__try(struct programs *programs, GError **error);

/* Appends a descriptor to `links`; closing it detaches. `pid` 0 is every process. */
bool probe_set__attach(struct probe_set *set, pid_t pid, uint32_t generation, GArray *links,
                       GError **error);
