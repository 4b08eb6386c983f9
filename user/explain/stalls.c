/* The longest single gaps between a process's calls, which totals would hide. */
#include "user/explain/tally.h"
#include "user/explain/waits.h"

enum {
	MAX_STALLS = 5,
	MIN_STALL_NS = 5000000,
};

static void describe(struct stall *stall, struct timeline *timeline, const struct segment *segment)
{
	const struct lane *lane = segment->lane;
	const struct off_cpu *off = waits__dominant(lane, segment->time);
	g_autoptr(GHashTable) stacks = tally__new();
	g_autoptr(GHashTable) states = tally__new();
	int64_t running_ns = stretch__ns(segment->time);

	if (off && off->waker_tid == segment->former->tid)
		lane = segment->former;
	FOR_EACH_OVERLAPPING(struct off_cpu, each, lane->off_cpu, segment->time) {
		int64_t ns = stretch__ns(stretch__clip(each->time, segment->time));

		tally__add(states, (int64_t)each->reason * 2 + off_cpu__is_runnable(each), ns);
		tally__add(stacks, waits__stack(timeline, lane, each), ns);
		running_ns -= ns;
	}
	FOR_EACH_OVERLAPPING(struct sample, sample, lane->samples, segment->time)
		tally__add(stacks, sample->stack, NS_PER_MS);

	int64_t state = tally__heaviest(states);
	const char *reason =
		timeline__reason(timeline, &(struct off_cpu){ .reason = (int32_t)(state / 2) });

	if (state != NONE && tally__get(states, state) > running_ns)
		stall->state = g_strconcat(state % 2 ? "runnable" : "blocked", *reason ? ": " : "",
		                           reason, NULL);
	else
		stall->state = g_strdup(lane->off_cpu->len ? "running" : "unknown");
	stall->tid = lane->tid;
	stall->code = node__code(timeline->node, tally__heaviest(stacks));
}

void stalls__find(struct explanation *explanation, struct timeline *timeline, struct feeder *feeder)
{
	GArray *stalls = explanation->stalls;

	FOR_EACH_OVERLAPPING(struct segment, segment, feeder->segments, feeder->steady) {
		struct stall stall = { stretch__ns(segment->time),
			               explanation->job->start_wall_ns + timeline->node->shift_ns +
			                       segment->time.start_ns };
		guint place = stalls->len;

		if (segment->kind != SEGMENT_GAP || stall.ns < MIN_STALL_NS)
			continue;
		while (place && g_array_index(stalls, struct stall, place - 1).ns < stall.ns)
			place--;

		const struct off_cpu *off =
			place < MAX_STALLS ? waits__dominant(segment->lane, segment->time) : NULL;

		if (place == MAX_STALLS ||
		    (off && waits__cause(timeline, segment->lane, off) == NO_CAUSE))
			continue;
		stall.who =
			explanation__who(explanation, timeline->node, feeder->pid, feeder->rank);
		describe(&stall, timeline, segment);
		g_array_insert_val(stalls, place, stall);
		g_array_set_size(stalls, MIN(stalls->len, MAX_STALLS));
	}
}
