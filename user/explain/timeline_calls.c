/* Reads a trace's calls into its timeline, in one pass. */
#include "user/explain/tally.h"
#include "user/explain/timeline.h"

enum {
	GAP_NS = 250000,
	MIN_SEGMENT_NS = 1000000,
	PAGEABLE_BYTES_PER_NS = 5,
	COPY_SETUP_NS = 10000,
	/* Start-up lasts for this part of the work, or while new kernels come within the second. */
	START_UP_PART = 50,
	WARM_UP_PART = 5,
};

enum role {
	ROLE_OTHER,
	ROLE_LAUNCH,
	ROLE_WORK,
	ROLE_PAGEABLE_COPY,
	ROLE_BLOCKING_COPY,
	ROLE_SYNC,
	ROLE_ALLOCATION,
	ROLE_LOAD,
};

struct shape {
	enum role role;
	uint16_t api;
	bool is_new_kernel;
	bool never_returned;
};

struct milestone {
	int64_t pieces, time_ns;
	bool is_new_kernel;
};

struct scan {
	struct timeline *timeline;
	struct shape *shapes;
	int64_t shape_limit;
};

/* clang-format off */
/* The numbers are those of enum role, and 2 is pageable memory. */
static const char shapes_sql[] =
	"SELECT shape.id, api, CASE WHEN result OR captured THEN 0"
	" WHEN kind GLOB '*launch' THEN 1"
	" WHEN kind = 'copy' AND folded NOT GLOB '*Async' THEN 4"
	" WHEN kind = 'copy' AND 2 IN (source, destination) THEN 3"
	" WHEN kind IN ('copy', 'memset') THEN 2"
	" WHEN kind = 'sync' THEN 5"
	" WHEN kind IN ('allocation', 'free') THEN 6"
	" WHEN kind = 'module load' OR folded GLOB '*Unload' THEN 7 ELSE 0 END,"
	" shape.id = min(shape.id) OVER (PARTITION BY process, function, graph)"
	"  AND coalesce(function, graph),"
	" result FROM shape JOIN api ON api.id = api";
/* clang-format on */

static void load_shapes(struct scan *scan)
{
	scan->shape_limit = node__id_limit(scan->timeline->node, "shape");
	scan->shapes = g_new0(struct shape, scan->shape_limit);
	FOR_EACH_ROW(row, scan->timeline->node->trace, shapes_sql)
		if ((uint64_t)row__number(row, 0) < (uint64_t)scan->shape_limit)
			scan->shapes[row__number(row, 0)] =
				(struct shape){ row__number(row, 2), row__number(row, 1),
				                row__number(row, 3) == true,
				                row__number(row, 4) == NONE };
}

/* A thread's calls come in order, so most need no search. */
static int64_t off_cpu_within(struct lane *lane, struct stretch call, int64_t *runnable_ns)
{
	const struct off_cpu *all = (const void *)lane->off_cpu->data;
	int64_t ns = 0;

	while (lane->next_off_cpu < lane->off_cpu->len &&
	       all[lane->next_off_cpu].time.end_ns <= call.start_ns)
		lane->next_off_cpu++;
	for (guint i = lane->next_off_cpu;
	     i < lane->off_cpu->len && all[i].time.start_ns < call.end_ns; i++) {
		ns += stretch__ns(stretch__clip(all[i].time, call));
		*runnable_ns += off_cpu__is_runnable(&all[i])
		                        ? stretch__ns(stretch__clip(all[i].time, call))
		                        : 0;
	}
	return ns;
}

static void add_segment(struct feeder *feeder, struct lane *lane, enum segment_kind kind,
                        int64_t end_ns, uint16_t api)
{
	GArray *segments = feeder->segments;
	struct segment *last =
		segments->len ? &g_array_index(segments, struct segment, segments->len - 1) : NULL;

	if (end_ns <= feeder->last_end_ns)
		return;
	if (last && kind == SEGMENT_LAUNCHING && last->kind == kind &&
	    last->time.end_ns == feeder->last_end_ns &&
	    (last->lane == lane || stretch__ns(last->time) < MIN_SEGMENT_NS))
		last->time.end_ns = end_ns;
	else
		g_array_append_vals(segments,
		                    &(struct segment){ { feeder->last_end_ns, end_ns },
		                                       lane,
		                                       feeder->last_lane ?: lane,
		                                       kind,
		                                       feeder->last_api << 16 | api },
		                    1);
	feeder->last_end_ns = end_ns;
}

static void note_habit(struct scan *scan, struct habit *habit, const struct lane *lane,
                       int64_t start_ns, int64_t ns, int64_t bytes)
{
	habit->calls++;
	habit->ns += ns;
	habit->bytes += bytes;
	tally__add(habit->stacks, node__stack_at(scan->timeline->node, lane->id, start_ns), 1);
}

static void note_work(struct feeder *feeder, struct lane *lane, struct shape *shape,
                      struct stretch call)
{
	if (!feeder->pieces++) {
		feeder->work.start_ns = call.start_ns;
		feeder->milestones = ARRAY_OF(struct milestone);
	}
	feeder->work.end_ns = MAX(feeder->work.end_ns, call.end_ns);
	if (shape->is_new_kernel || !(feeder->pieces & (feeder->pieces - 1)))
		g_array_append_vals(
			feeder->milestones,
			&(struct milestone){ feeder->pieces, call.end_ns, shape->is_new_kernel },
			1);
	shape->is_new_kernel = false;
	lane->launches++;
	if (!feeder->busiest || lane->launches > feeder->busiest->launches)
		feeder->busiest = lane;
}

static void note_time_in_call(struct scan *scan, struct lane *lane, struct stretch call,
                              bool left_cpu)
{
	timeline__credit(scan->timeline, lane, SHARE_IN_CUDA, call, 1);
	if (left_cpu)
		FOR_EACH_OVERLAPPING(struct off_cpu, off, lane->off_cpu, call)
			timeline__credit(scan->timeline, lane, SHARE_IN_CUDA,
			                 stretch__clip(off->time, call), -1);
}

static void take_call(struct scan *scan, struct lane *lane, struct shape *shape,
                      struct stretch call, int64_t bytes)
{
	struct feeder *feeder = lane->feeder;
	enum role role = shape->role;
	int64_t runnable_ns = 0;
	bool left_cpu = off_cpu_within(lane, call, &runnable_ns);
	int64_t own_ns = stretch__ns(call) - runnable_ns;
	/* A kernel's first launch loads it. */
	bool waits =
		role == ROLE_SYNC || role == ROLE_BLOCKING_COPY ||
		(role && role < ROLE_SYNC && own_ns > BLOCKED_LAUNCH_NS && !shape->is_new_kernel);

	if (waits)
		timeline__note_wait(scan->timeline, lane, call, own_ns);
	else
		note_time_in_call(scan, lane, call, left_cpu);
	if (role == ROLE_OTHER)
		return;
	if (role == ROLE_LAUNCH || role == ROLE_SYNC)
		note_habit(scan, role == ROLE_SYNC ? &feeder->syncs : &feeder->launches, lane,
		           call.start_ns, own_ns, 0);
	/* Such a copy also waits for the work before it, which is no loss. */
	else if (role == ROLE_BLOCKING_COPY || role == ROLE_PAGEABLE_COPY)
		note_habit(scan,
		           role == ROLE_BLOCKING_COPY ? &feeder->blocking_copies
		                                      : &feeder->pageable_copies,
		           lane, call.start_ns,
		           feeder->pieces
		                   ? MIN(own_ns, bytes / PAGEABLE_BYTES_PER_NS + COPY_SETUP_NS)
		                   : 0,
		           bytes);
	if (role < ROLE_SYNC)
		note_work(feeder, lane, shape, call);
	if (!feeder->last_end_ns)
		feeder->last_end_ns = call.start_ns;
	add_segment(feeder, lane,
	            call.start_ns - feeder->last_end_ns >= GAP_NS ? SEGMENT_GAP : SEGMENT_LAUNCHING,
	            call.start_ns, shape->api);
	add_segment(feeder, lane,
	            role < ROLE_ALLOCATION || own_ns < BLOCKED_LAUNCH_NS ? SEGMENT_LAUNCHING
	            : role == ROLE_LOAD                                  ? SEGMENT_LOADING
	                                                                 : SEGMENT_ALLOCATING,
	            call.end_ns, shape->api);
	feeder->last_lane = lane;
	feeder->last_api = shape->api;
}

static void visit_call(void *context, const int64_t *values)
{
	struct scan *scan = context;
	struct lane *lane = item_at(scan->timeline->lanes, values[1]);
	struct stretch call = { values[2], values[2] };

	if (!lane || (uint64_t)values[0] >= (uint64_t)scan->shape_limit ||
	    (values[2] | MAX(values[3], 0)) >> MAX_TIME_BITS ||
	    !node__selects(scan->timeline->node, lane->feeder->id, values[2]))
		return;

	struct shape *shape = &scan->shapes[values[0]];

	call.end_ns += MAX(values[3], 0);
	if (shape->role == ROLE_SYNC && shape->never_returned)
		timeline__note_wait(
			scan->timeline, lane,
			stretch__clip((struct stretch){ call.start_ns, INT64_MAX }, lane->life), 0);
	/* A callback can call the driver within a call. */
	call.start_ns = MIN(MAX(call.start_ns, lane->last_call_ns), call.end_ns);
	lane->last_call_ns = MAX(lane->last_call_ns, call.end_ns);
	lane->life = (struct stretch){ MIN(lane->life.start_ns, call.start_ns),
		                       MAX(lane->life.end_ns, call.end_ns) };
	take_call(scan, lane, shape, call, CLAMP(values[4], 0, INT64_C(1) << 40));
}

static void find_steady_part(struct feeder *feeder)
{
	feeder->steady = feeder->work;
	if (!feeder->pieces || feeder->is_partial)
		return;
	FOR_EACH_ITEM(struct milestone, milestone, feeder->milestones)
		if (milestone->pieces <=
		    feeder->pieces / (milestone->is_new_kernel ? WARM_UP_PART : START_UP_PART))
			feeder->steady.start_ns = MIN(milestone->time_ns, feeder->work.end_ns);
}

void timeline__add_calls(struct timeline *timeline)
{
	struct scan scan = { timeline };

	load_shapes(&scan);
	node__scan(timeline->node, "call", "shape, thread, time_ns, duration_ns, bytes", visit_call,
	           &scan);
	g_free(scan.shapes);
	FOR_EACH_PRESENT(struct feeder, feeder, timeline->feeders)
		find_steady_part(feeder);
	FOR_EACH_PRESENT(struct lane, lane, timeline->lanes) {
		g_array_sort(lane->samples, compare_numbers);
		if (lane->launches)
			FOR_EACH_ITEM(struct off_cpu, off, lane->off_cpu)
				timeline__credit(timeline, lane,
				                 off_cpu__is_runnable(off) ? SHARE_RUNNABLE
				                                           : SHARE_BLOCKED,
				                 off->time, 1);
	}
}
