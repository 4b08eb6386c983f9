/* Which kernels each CUDA graph runs. A graph that we did not see captured whole is opaque. */
#pragma once

#include "user/model/state.h"

/* Shared by the streams and events that take part in it. */
struct graph_capture {
	bool is_active;
	bool is_opaque;
	GHashTable *counts; /* of launches, by function id */
};

/* Both take NULL. */
struct graph_capture *capture__acquire(struct graph_capture *capture);
void capture__release(struct graph_capture *capture);

void capture__add_kernel(struct graph_capture *capture, int64_t function);

struct graphs *graphs__new(struct process *process);
void graphs__free(struct graphs *graphs);

void graphs__follow(struct graphs *graphs, const struct call *call);

/* Also when the call fails: a capture that went wrong ends all the same. */
void graphs__end_capture(struct graphs *graphs, const struct call *call);

/* The id of the graph row for what this executable graph holds now. */
int64_t graphs__launched(struct graphs *graphs, uint64_t handle);

/* After unseen calls: captures are incomplete, and with `edits`, any graph may have changed. */
void graphs__forget(struct graphs *graphs, bool edits);
