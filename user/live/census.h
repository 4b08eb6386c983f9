/* Every CUDA process and GPU of the machine, with their totals, as of the last refresh. */
#pragma once

#include "user/capture/nvml.h"
#include "user/live/errors.h"
#include "user/live/ranking.h"
#include "user/meter/pacer.h"
#include "user/meter/totals.h"

enum {
	HISTORY_LENGTH = 120
};

extern const char *const family_names[FAMILIES], *const direction_names[DIRECTIONS];

/* Of the thread that launched most in each interval; `waited_ns` is of the one that waited most. */
struct time_split {
	int64_t watched_ns, waited_ns, runnable_ns, blocked_ns;
};

/* Over the last interval: a second's worth, or a share of it. NaN is unknown. */
struct rates {
	double calls[FAMILIES];
	double error_bounds[FAMILIES]; /* at 95%, as a share of the rate */
	double copied_bytes[DIRECTIONS];
	double waiting, unseen_waiting, runnable, blocked;
	double overhead;
};

struct live_process {
	struct process_row identity;
	char *user, *pod;
	struct process_totals totals;
	struct accuracy accuracy;
	struct time_split times;
	struct rates rates;
	struct ranking *ranking;
	GArray *errors;
	int64_t serious_errors;
	int64_t gpu_memory_bytes; /* by NVML */
	GString *gpus;            /* their numbers, as in "0,1" */
	/* The census's own. */
	GHashTable *threads;
	pid_t launching_tid;
	bool is_present;
};

struct live_gpu {
	struct gpu gpu;
	struct gpu_reading_row history[HISTORY_LENGTH]; /* the newest first */
	int readings;
};

struct census {
	GPtrArray *processes; /* in the order in which they were first seen */
	GArray *gpus;
	GArray *errors;         /* of ended processes too */
	double calls[FAMILIES]; /* the same */
	struct machine_totals machine;
	struct pacer_status status;
	int64_t time_ns;
	int64_t interval_ns;
	/* Its own. */
	struct apis *apis;
	struct pacer *pacer;
	struct nvml *nvml;
	struct name_searcher *searcher;
	GHashTable *by_id;
	int64_t start_ns;
	int64_t represented_interval_ns;
	uint64_t swept_entries;
};

struct census *census__start(const struct pacer_options *options, GError **error);
void census__free(struct census *census);
DEFINE_AUTO(census)

/* Waits that long, at most, for kernel names that are being learned. */
void census__refresh(struct census *census, int name_wait_ms);
/* Whether ended processes have left so much in the kernel that a refresh should clear it. */
bool census__needs_sweep(struct census *census);

/* What its calls have allocated on GPUs and not freed, or NONE. It may be only the change. */
int64_t census__allocated_bytes(const struct census *census, const struct live_process *process,
                                bool *is_change);

static inline bool process__is_sampled(const struct live_process *process, enum family family)
{
	return process->accuracy.coverage[family] < 1;
}
