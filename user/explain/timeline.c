#include "user/explain/timeline.h"

#include "user/explain/tally.h"

enum {
	BACK_TO_BACK_NS = 3000,
	SHORTEST_BUSY_NS = 20000, /* shorter work, with pauses around it, is the GPU starving */
	/* A GPU that keeps the host waiting was busy for some time before. How long is not known.
	 */
	BUSY_PER_WAIT = 10,
};

static void lane__free(struct lane *lane)
{
	if (!lane)
		return;
	g_array_unref(lane->off_cpu);
	g_array_unref(lane->samples);
	g_free(lane->bins);
	g_free(lane->name);
	g_free(lane);
}

static void feeder__free(struct feeder *feeder)
{
	if (!feeder)
		return;
	for (struct habit *habit = &feeder->launches; habit <= &feeder->pageable_copies; habit++)
		g_hash_table_unref(habit->stacks);
	g_array_unref(feeder->segments);
	g_array_unref(feeder->gpu_busy);
	g_array_unref(feeder->idle);
	g_clear_pointer(&feeder->milestones, g_array_unref);
	g_free(feeder);
}

static void load_feeders(struct timeline *timeline)
{
	g_ptr_array_set_size(timeline->feeders, (int)node__id_limit(timeline->node, "process"));
	FOR_EACH_ROW(row, timeline->node->trace,
	             "SELECT id, pid, rank, partial FROM process WHERE selected(id, NULL)") {
		struct feeder feeder = { row__number(row, 0),
			                 row__number(row, 1),
			                 row__number(row, 2),
			                 row__number(row, 3) == true,
			                 .segments = ARRAY_OF(struct segment),
			                 .gpu_busy = ARRAY_OF(struct stretch),
			                 .idle = ARRAY_OF(struct stretch),
			                 .launches.stacks = tally__new(),
			                 .syncs.stacks = tally__new(),
			                 .blocking_copies.stacks = tally__new(),
			                 .pageable_copies.stacks = tally__new() };
		struct feeder *kept = g_memdup2(&feeder, sizeof(feeder));

		if ((uint64_t)feeder.id < timeline->feeders->len)
			timeline->feeders->pdata[feeder.id] = kept;
		else
			feeder__free(kept);
	}
}

static void load_lanes(struct timeline *timeline)
{
	g_ptr_array_set_size(timeline->lanes, (int)node__id_limit(timeline->node, "thread"));
	FOR_EACH_ROW(row, timeline->node->trace, "SELECT id, tid, name, process FROM thread") {
		struct feeder *feeder = item_at(timeline->feeders, row__number(row, 3));

		if (!feeder || (uint64_t)row__number(row, 0) >= timeline->lanes->len)
			continue;

		struct lane *lane = g_new(struct lane, 1);

		*lane = (struct lane){ row__number(row, 0),
			               row__number(row, 1),
			               g_strdup(row__text(row, 2) ?: "?"),
			               feeder,
			               { INT64_MAX, 0 },
			               ARRAY_OF(struct off_cpu),
			               ARRAY_OF(struct sample) };
		timeline->lanes->pdata[lane->id] = lane;
		g_hash_table_insert(timeline->lanes_by_tid, KEY(lane->tid), lane);
	}
}

static void visit_state(void *context, const int64_t *values)
{
	struct timeline *timeline = context;
	struct lane *lane = item_at(timeline->lanes, values[0]);

	if (!lane || (values[1] | values[2]) >> MAX_TIME_BITS)
		return;

	struct stretch asked = { node__since_ns(timeline->node), node__until_ns(timeline->node) };
	struct off_cpu off = { stretch__clip((struct stretch){ values[1], values[1] + values[2] },
		                             asked),
		               (int32_t)MAX(values[4], 0),
		               values[3] == STATE_RUNNABLE ? -1 : (int32_t)MAX(values[5], 0) };

	if (!stretch__ns(off.time))
		return;
	lane->life = (struct stretch){ MIN(lane->life.start_ns, off.time.start_ns),
		                       MAX(lane->life.end_ns, off.time.end_ns) };
	if (values[3] != STATE_RUNNING)
		g_array_append_val(lane->off_cpu, off);
}

static void visit_sample(void *context, const int64_t *values)
{
	struct timeline *timeline = context;
	struct lane *lane = g_hash_table_lookup(timeline->lanes_by_tid, KEY(values[0]));

	if (lane && !(values[1] >> MAX_TIME_BITS))
		g_array_append_vals(lane->samples,
		                    &(struct sample){ { values[1], values[1] + 1 }, values[2] }, 1);
}

static void visit_gpu_work(void *context, const int64_t *values)
{
	struct feeder *feeder = item_at(((struct timeline *)context)->feeders, values[0]);

	if (!feeder || (values[1] | values[2]) >> MAX_TIME_BITS)
		return;

	GArray *busy = feeder->gpu_busy;
	const struct stretch *last =
		busy->len ? &g_array_index(busy, struct stretch, busy->len - 1) : NULL;

	if (last && last->end_ns < values[1] && stretch__ns(*last) < SHORTEST_BUSY_NS)
		g_array_set_size(busy, busy->len - 1);
	stretches__add(busy, (struct stretch){ values[1], values[2] + BACK_TO_BACK_NS });
	feeder->has_gpu_times = true;
}

static void visit_idle(void *context, const int64_t *values)
{
	struct feeder *feeder = item_at(((struct timeline *)context)->feeders, values[0]);

	if (feeder && !((values[1] | values[2]) >> MAX_TIME_BITS))
		stretches__add(feeder->idle, (struct stretch){ values[1], values[2] });
}

struct timeline *timeline__new(struct node *node, struct stretch binned)
{
	struct timeline *timeline = g_new(struct timeline, 1);

	*timeline = (struct timeline){ node,
		                       binned,
		                       g_ptr_array_new_with_free_func((GDestroyNotify)feeder__free),
		                       g_ptr_array_new_with_free_func((GDestroyNotify)lane__free),
		                       integer_map_new(NULL),
		                       integer_map_new(g_free) };
	load_feeders(timeline);
	load_lanes(timeline);
	FOR_EACH_ROW(row, node->trace,
	             "SELECT id, text FROM label WHERE id IN (SELECT reason FROM thread_state)")
		g_hash_table_insert(timeline->labels, KEY(row__number(row, 0)),
		                    g_strdup(row__text(row, 1)));
	node__scan(node, "thread_state", "thread, start_ns, duration_ns, state, reason, waker_tid",
	           visit_state, timeline);
	node__scan(node, "sample", "tid, time_ns, stack", visit_sample, timeline);
	node__scan(node, "gpu_activity", "process, start_ns, end_ns", visit_gpu_work, timeline);
	trace__scan(node->trace, "SELECT visit(process, start_ns, end_ns) FROM proven_idle",
	            visit_idle, timeline);
	FOR_EACH_ROW(row, node->trace,
	             "SELECT process, count(*) FROM range CROSS JOIN thread ON thread.id = thread "
	             "WHERE kind = 1 AND selected(process, start_ns) GROUP BY 1") {
		struct feeder *feeder = item_at(timeline->feeders, row__number(row, 0));

		if (feeder)
			feeder->collectives = row__number(row, 1);
	}
	timeline__add_calls(timeline);
	FOR_EACH_PRESENT(struct feeder, feeder, timeline->feeders) {
		stretches__settle(feeder->idle);
		timeline__find_polling(timeline, feeder);
		stretches__settle(feeder->gpu_busy);
	}
	return timeline;
}

void timeline__free(struct timeline *timeline)
{
	if (!timeline)
		return;
	g_ptr_array_unref(timeline->lanes);
	g_ptr_array_unref(timeline->feeders);
	g_hash_table_unref(timeline->lanes_by_tid);
	g_hash_table_unref(timeline->labels);
	g_free(timeline);
}

const char *timeline__reason(const struct timeline *timeline, const struct off_cpu *off)
{
	return g_hash_table_lookup(timeline->labels, KEY(off->reason)) ?: "";
}

void timeline__credit(const struct timeline *timeline, struct lane *lane, enum share share,
                      struct stretch time, int sign)
{
	int64_t bin_ns = stretch__ns(timeline->binned) / BINS + 1;

	time = stretch__clip(time, timeline->binned);
	if (!lane->bins)
		lane->bins = g_malloc0_n(BINS, sizeof(*lane->bins));
	while (time.start_ns < time.end_ns) {
		int64_t bin = (time.start_ns - timeline->binned.start_ns) / bin_ns;
		int64_t until_ns = MIN(time.end_ns, timeline->binned.start_ns + (bin + 1) * bin_ns);

		lane->bins[bin][share] += sign * (until_ns - time.start_ns);
		time.start_ns = until_ns;
	}
}

void timeline__note_wait(const struct timeline *timeline, struct lane *lane, struct stretch time,
                         int64_t waited_ns)
{
	struct feeder *feeder = lane->feeder;

	feeder->waited_ns += waited_ns;
	feeder->longest_wait_ns = MAX(feeder->longest_wait_ns, waited_ns);
	if (waited_ns > BLOCKED_LAUNCH_NS)
		stretches__add(
			feeder->gpu_busy,
			(struct stretch){ time.start_ns - (feeder->has_gpu_times
		                                                   ? 0
		                                                   : waited_ns * BUSY_PER_WAIT),
		                          time.end_ns });
	timeline__credit(timeline, lane, SHARE_GPU_WAIT, time, 1);
	FOR_EACH_OVERLAPPING(struct off_cpu, off, lane->off_cpu, time)
		timeline__credit(timeline, lane,
		                 off_cpu__is_runnable(off) ? SHARE_RUNNABLE : SHARE_BLOCKED,
		                 stretch__clip(off->time, time), -1);
}
