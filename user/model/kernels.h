/* Which kernel each handle of a process stands for, by the lookups that we saw or by learning. */
#pragma once

#include "user/model/name_searcher.h"
#include "user/model/state.h"

/* A handle, from when we first saw it until it may have been given to another kernel. */
struct function {
	int64_t id; /* 0 until it is launched */
	uint64_t handle;
	char *name; /* an interned GRefString, or NULL */
	const char *source;
	enum handle_type type;
	uint64_t owner; /* its module or library; 0 if unknown */
	const struct context *context;
	int64_t born_ns;
	int64_t retired_ns; /* 0 while the handle is good */
	int64_t searched_ns;
	bool is_filtered_out;
	int64_t first_call, last_call, kept_calls;
};

struct kernels *kernels__new(struct process *process);
void kernels__free(struct kernels *kernels);

/* Lookups and unloads. */
void kernels__follow(struct kernels *kernels, const struct call *call);

struct function *kernels__launched(struct kernels *kernels, const struct call *call);

/* False, and counted, if `--kernel` leaves this launch out. */
bool kernels__keep_launch(struct function *function, const struct call *call);

void kernels__release_context(struct kernels *kernels, const struct context *context,
                              int64_t time_ns);

/* After unseen calls, which may have unloaded anything. */
void kernels__forget(struct kernels *kernels, int64_t time_ns);

void kernels__take_findings(struct kernels *kernels, struct name_request *request);

/* Names what the findings so far allow. Unless it is the last time, it may leave that for later. */
void kernels__vote(struct kernels *kernels, bool is_last);
