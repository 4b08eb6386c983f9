/* One set of sites, attached to a changing list of processes. */
#pragma once

#include "user/capture/closer.h"
#include "user/capture/probe_set.h"

/* The set must outlive the links' closing. */
struct links *links__new(struct closer *closer, struct probe_set *set);
/* Attaches to those that lack a link, and detaches from the rest. PID 0 is every process. */
bool links__cover(struct links *links, const GArray *pids, uint32_t generation, GError **error);
void links__detach(struct links *links);
void links__free(struct links *links);
