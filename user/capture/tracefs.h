/*
 * Many uprobes in one tracefs event, for kernels without multi links. The event's program runs once
 * for each hit in any process that has the event open, so its links can overlap freely.
 */
#pragma once

#include "user/base/base.h"

struct tracefs_event;

/* Also removes the events that killed recorders have left. */
struct tracefs_event *tracefs_event__new(int program, const char *path, const uint64_t *offsets,
                                         uint32_t count, uint64_t cookie, GError **error);

/* A descriptor, or -1 and errno. `pid` 0 is every process. */
int tracefs_event__link(const struct tracefs_event *event, pid_t pid);

/* After all its links are closed. */
void tracefs_event__free(struct tracefs_event *event);
DEFINE_AUTO(tracefs_event)
