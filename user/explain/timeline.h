/* One trace, boiled down to what each process's host side was doing between its pieces of GPU work.
 */
#pragma once

#include "user/explain/stretches.h"

enum share {
	SHARE_GPU_WAIT,
	SHARE_IN_CUDA,
	SHARE_COMPUTING,
	SHARE_RUNNABLE,
	SHARE_BLOCKED,
	SHARES,
};

enum {
	BINS = 400,
	BLOCKED_LAUNCH_NS = 40000, /* about ten times what a launch takes when the queue has room */
	MAX_TIME_BITS = 57,        /* years; a damaged trace must not make sums overflow */
};

struct off_cpu {
	struct stretch time;
	int32_t reason;    /* a label's id, or 0 */
	int32_t waker_tid; /* 0 if unknown; -1 if it was runnable */
};

struct sample {
	struct stretch time; /* a nanosecond */
	int64_t stack;
};

struct lane {
	int64_t id, tid;
	char *name;
	struct feeder *feeder;
	struct stretch life;
	GArray *off_cpu, *samples;
	guint next_off_cpu;
	int64_t launches, last_call_ns;
	/* Of the job's time. Computing is what the others leave of the thread's life. */
	int64_t (*bins)[SHARES];
};

enum segment_kind {
	SEGMENT_LAUNCHING, /* calls that come close together */
	SEGMENT_GAP,
	SEGMENT_POLLING, /* a gap in which the thread asked the GPU, again and again */
	SEGMENT_ALLOCATING,
	SEGMENT_LOADING,
};

struct segment {
	struct stretch time;
	struct lane *lane;   /* that made the call at its end */
	struct lane *former; /* that made the call before it */
	enum segment_kind kind;
	uint32_t apis; /* of both those calls */
};

/* Calls of one kind, and the stacks that some of them have. */
struct habit {
	int64_t calls, ns, bytes;
	GHashTable *stacks; /* a tally */
};

/* A process, as what feeds a GPU. */
struct feeder {
	int64_t id, pid, rank;
	bool is_partial, has_gpu_times;
	struct lane *busiest, *last_lane;
	GArray *segments;
	GArray *gpu_busy; /* measured, or inferred from the waits */
	GArray *idle;     /* proven */
	struct stretch work, steady;
	int64_t collectives, pieces, waited_ns, longest_wait_ns, last_end_ns;
	uint32_t last_api;
	GArray *milestones;
	struct habit launches, syncs, blocking_copies, pageable_copies;
};

struct timeline {
	struct node *node;
	struct stretch binned; /* the job's time, on this node's clock */
	GPtrArray *feeders;    /* by process id, as lanes are by thread id; either has holes */
	GPtrArray *lanes;
	GHashTable *lanes_by_tid, *labels;
};

struct timeline *timeline__new(struct node *node, struct stretch binned);
void timeline__free(struct timeline *timeline);
DEFINE_AUTO(timeline)

/* The two later steps of making one. */
void timeline__add_calls(struct timeline *timeline);
void timeline__find_polling(struct timeline *timeline, struct feeder *feeder);

/* "" if it has none. */
const char *timeline__reason(const struct timeline *timeline, const struct off_cpu *off);
/* `sign` is 1 or -1. */
void timeline__credit(const struct timeline *timeline, struct lane *lane, enum share share,
                      struct stretch time, int sign);
/* The thread spent this time waiting for the GPU, of which `waited_ns` was not for a CPU. */
void timeline__note_wait(const struct timeline *timeline, struct lane *lane, struct stretch time,
                         int64_t waited_ns);

#define FOR_EACH_PRESENT(type, item, array)                                                        \
	for (guint item##_index = 0; item##_index < (array)->len; item##_index++)                  \
		for (type *item = (array)->pdata[item##_index]; item; item = NULL)

static inline bool off_cpu__is_runnable(const struct off_cpu *off)
{
	return off->waker_tid < 0;
}
