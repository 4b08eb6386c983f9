/* What the parts of the model share. */
#pragma once

#include "bpf/records.h"
#include "user/model/interner.h"
#include "user/model/model.h"

enum {
	MAX_CONTEXT_DEPTH = 8
};

struct thread {
	int64_t id;
	pid_t tid;
	char name[TASK_NAME_BYTES + 1];
	struct process *process;
	struct context *contexts[MAX_CONTEXT_DEPTH]; /* the current one first; NULL is unknown */
	/* The last call, if it was written before its result was known. */
	struct call_row open_call;
	struct shape_row open_shape;
	int64_t stalled_call_ns; /* the start of the last call that was too long open */
};

/* What a process has told its driver. An exec begins it anew. */
struct cuda_state {
	struct kernels *kernels;
	struct contexts *contexts;
	struct streams *streams;
	struct graphs *graphs;
	struct memory *memory;
	struct gpu_times *gpu_times; /* NULL without `--gpu-times` */
};

/* What the triggers remember of a process. */
struct vigil {
	int64_t launches, last_launch_ns;
	int64_t stall_noticed_ns;
	int64_t out_of_memory_ns;
	bool is_stalled;
	bool has_failed;
};

struct process {
	struct process_row row;
	struct model *model;
	pid_t host_pid;
	int64_t parent_id;
	GHashTable *threads;
	struct cuda_state *cuda; /* NULL until its first call */
	struct ranges *ranges;   /* NULL until it has some */
	int64_t kernels_donor;   /* the ancestor whose handles a fork has copied */
	int64_t forked_ns;
	bool has_driver;
	bool is_profiling;
	struct vigil vigil;
	struct diagnostic_row loss; /* the latest, which grows while losses go on */
};

struct model {
	struct writer *writer;
	const struct apis *apis;
	struct model_options options;
	struct model_counts counts;
	int64_t start_ns;
	int64_t end_ns; /* 0 while recording */

	GHashTable *by_pid; /* the latest process with each PID */
	GHashTable *by_id;  /* owns them */
	GQueue ended;       /* kept a while for what is still on its way */
	struct thread *last_thread;
	bool saw_driver;
	bool saw_call;
	char *delegation; /* advice, if a command has handed its work to a daemon */

	struct shapes *shapes;
	struct interner *names, *labels, *stacks;
	const char *snapshot_moment;
	struct name_searcher *searcher;
	struct omissions *omissions;
	int64_t reported_lost_calls;
	struct trigger triggers[TRIGGER_KINDS];
};

/* A call record, decoded. */
struct call {
	struct thread *thread;
	struct process *process;
	const struct export *export; /* NULL unless its arguments were seen */
	const struct variant *variant;
	int64_t id; /* NONE if it is left out of the trace */
	int64_t start_ns;
	int64_t end_ns; /* the start, if the end was not seen */
	bool succeeded; /* and what it returned through pointers was read */
	uint64_t stream, subject, other, size, count;
	const void *blob; /* NULL unless it was read whole */
	size_t blob_size;
};

static inline void model__add(struct model *model, enum table_id table, const void *row)
{
	writer__add(model->writer, table, row);
}

static inline int64_t model__next_id(struct model *model, enum table_id table)
{
	return writer__next_id(model->writer, table);
}
