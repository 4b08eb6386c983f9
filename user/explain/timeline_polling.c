/*
 * cuEventQuery and cuStreamQuery are too hot to probe, so polling looks like a gap. It shows in a
 * few samples, which vouch for all the gaps between the same two calls, or as many short sleeps.
 */
#include "user/explain/tally.h"
#include "user/explain/timeline.h"
#include "user/reports/frames.h"

enum {
	MIN_SAMPLES = 2,
	SAMPLES_PER_QUERY = 100,
	MIN_SLEEPS = 3,
};

static bool may_be_polling(const struct feeder *feeder, const struct segment *segment)
{
	return segment->kind == SEGMENT_GAP &&
	       2 * stretches__overlap(feeder->idle, segment->time) < stretch__ns(segment->time);
}

static bool is_in_query(struct node *node, GHashTable *known, int64_t stack)
{
	static const char *const queries[] = { "cuEventQuery", "cuStreamQuery", "cudaEventQuery",
		                               "cudaStreamQuery", NULL };

	if (!g_hash_table_contains(known, KEY(stack))) {
		g_autoptr(GPtrArray) frames = frames__of(node__frames(node), stack);

		g_hash_table_insert(known, KEY(stack), KEY(stack__mentions(frames, queries)));
	}
	return g_hash_table_lookup(known, KEY(stack));
}

static bool sleeps_again_and_again(const struct timeline *timeline, const struct segment *segment)
{
	int sleeps = 0;

	FOR_EACH_OVERLAPPING(struct off_cpu, off, segment->lane->off_cpu, segment->time)
		sleeps += !strcmp(timeline__reason(timeline, off), "nanosleep");
	return sleeps >= MIN_SLEEPS;
}

void timeline__find_polling(struct timeline *timeline, struct feeder *feeder)
{
	g_autoptr(GHashTable) samples = tally__new();
	g_autoptr(GHashTable) in_query = tally__new();
	g_autoptr(GHashTable) known = integer_map_new(NULL);

	FOR_EACH_ITEM(struct segment, segment, feeder->segments) {
		if (!may_be_polling(feeder, segment))
			continue;
		FOR_EACH_OVERLAPPING(struct sample, sample, segment->lane->samples, segment->time) {
			tally__add(samples, segment->apis, 1);
			tally__add(in_query, segment->apis,
			           is_in_query(timeline->node, known, sample->stack));
		}
	}
	FOR_EACH_ITEM(struct segment, segment, feeder->segments) {
		int64_t queries = tally__get(in_query, segment->apis);

		if (!may_be_polling(feeder, segment) ||
		    ((queries < MIN_SAMPLES ||
		      queries * SAMPLES_PER_QUERY < tally__get(samples, segment->apis)) &&
		     !sleeps_again_and_again(timeline, segment)))
			continue;
		segment->kind = SEGMENT_POLLING;
		timeline__note_wait(timeline, segment->lane, segment->time,
		                    stretch__ns(segment->time));
	}
}
