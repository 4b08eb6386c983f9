/* The traces that a command reads, one for each node, and the part of them that it asks about. */
#pragma once

#include "user/store/trace.h"

struct job_filter {
	int64_t from_ns, to_ns; /* since the job's start; 0 is no limit */
	GArray *pids;           /* may be NULL */
	const char *range;      /* the name of an NVTX range, or NULL */
};

/*
 * Queries on its trace can use `selected(process, time_ns)`, where a NULL time asks about the
 * process alone, `:from` and `:to`, and `:shift`, which makes a time relative to the job's start.
 */
struct node {
	struct trace *trace;
	const char *host;
	int64_t start_ns, end_ns; /* of the recording */
	int64_t from_ns, to_ns;   /* of the part that is asked about */
	int64_t shift_ns;
	bool is_filtered;
	GHashTable *excluded; /* process ids */
	GHashTable
		*ranges; /* by process id, a sorted GArray of struct stretch; NULL if not asked */
	struct frames *frames;
	struct stack_index *stacks;
};

struct stretch {
	int64_t start_ns, end_ns;
};

struct job {
	GPtrArray *nodes;
	int64_t start_wall_ns;
	struct call_groups *call_groups; /* made by the first report that needs them */
};

/* Files or folders; with none, the newest trace in the current folder. `filter` may be NULL. */
struct job *job__open(char *const *paths, const struct job_filter *filter, GError **error);
void job__free(struct job *job);
DEFINE_AUTO(job)

/* Whether all queries so far have worked. */
bool job__check(const struct job *job, GError **error);

/* Tells on standard error of losses, gaps and traces that were cut short. */
void job__warn(const struct job *job);

/* Whether the query gives a row on any node. */
bool job__has(const struct job *job, const char *sql);

bool node__selects(const struct node *node, int64_t process, int64_t time_ns);
/* Asks about no more than this stretch. */
void node__narrow(struct node *node, int64_t from_ns, int64_t to_ns);

static inline int64_t node__since_ns(const struct node *node)
{
	return MAX(node->from_ns, node->start_ns);
}

static inline int64_t node__until_ns(const struct node *node)
{
	return MAX(MIN(node->to_ns, node->end_ns), node__since_ns(node));
}

/* Above the ids of a table's rows, unless the file is damaged. */
int64_t node__id_limit(struct node *node, const char *table);
/* Visits these columns of every row of a table, with a progress bar. */
void node__scan(struct node *node, const char *table, const char *columns, row_visitor *visit,
                void *context);

/* These read what they need on first use. */
struct frames *node__frames(struct node *node);
/* Of the call or wait that a thread began then, or NONE. */
int64_t node__stack_at(struct node *node, int64_t thread, int64_t time_ns);
void node__forget_stacks(struct node *node);

#define FOR_EACH_NODE(name, job)                                                                   \
	for (struct node **name##_at = (struct node **)(job)->nodes->pdata, *name;                 \
	     name##_at && name##_at < (struct node **)(job)->nodes->pdata + (job)->nodes->len &&   \
	     (name = *name##_at);                                                                  \
	     name##_at++)
