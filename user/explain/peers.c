/* Findings that compare processes. They use only durations, so the nodes' clocks need not agree. */
#include "user/base/text.h"
#include "user/explain/explanation.h"
#include "user/reports/call_groups.h"
#include "user/reports/frames.h"

enum {
	MIN_HANG_NS = 1000000000,
	HANG_PER_LONGEST_WAIT = 5,
	MIN_COLLECTIVES = 5,
	LATE_PART = 10, /* of the time */
	MAX_NAMED = 4,
};

/* The thread that speaks for the process: one in a CUDA call, else the one that launched, or the
 * first. */
static void read_end_snapshot(struct peer *peer, struct node *node, const struct feeder *feeder)
{
	static const char *const collective[] = { "nccl", "c10d::", NULL };

	trace__bind(node->trace, "pid", feeder->pid);
	trace__bind(node->trace, "busiest", feeder->busiest ? feeder->busiest->tid : feeder->pid);
	FOR_EACH_ROW(row, node->trace,
	             "SELECT api, coalesce(reason, state), stack_id FROM snapshots WHERE moment = "
	             "'end' AND pid = :pid ORDER BY api ISNULL, tid <> :busiest LIMIT 1") {
		g_autoptr(GPtrArray) stack = frames__of(node__frames(node), row__number(row, 2));

		peer->code = node__code(node, row__number(row, 2));
		peer->place = g_strconcat(row__text(row, 0) ?: row__text(row, 1),
		                          *peer->code ? " at " : "", *peer->code, NULL);
		peer->silent_ns = node->end_ns - MAX(feeder->last_end_ns, node->start_ns);
		peer->is_stuck =
			peer->silent_ns >
				MAX(MIN_HANG_NS, feeder->longest_wait_ns * HANG_PER_LONGEST_WAIT) &&
			(row__text(row, 0) || stack__mentions(stack, collective));
	}
}

void peers__add(struct explanation *explanation, struct timeline *timeline, struct feeder *feeder,
                int64_t gap_stack)
{
	struct node *node = timeline->node;
	struct peer peer = { explanation__who(explanation, node, feeder->pid, feeder->rank),
		             feeder->rank != NONE,
		             .steady_ns = stretch__ns(feeder->work),
		             .waited_ns = feeder->waited_ns,
		             .collectives = feeder->collectives,
		             .gap_code = node__code(node, gap_stack) };

	/* A rank's loader workers have its rank too. */
	trace__bind(node->trace, "process", feeder->id);
	if (node->to_ns >= node->end_ns &&
	    (feeder->last_end_ns ||
	     trace__value(node->trace, "SELECT 1 FROM process WHERE id = :process AND (execed OR "
	                               "NOT EXISTS (SELECT 1 FROM process parent WHERE parent.pid "
	                               "= process.ppid AND parent.rank IS process.rank))") != NONE))
		read_end_snapshot(&peer, node, feeder);
	g_array_append_val(explanation->peers, peer);
}

static bool is_in_hang(const struct peer *peer)
{
	return peer->place && (peer->is_stuck || peer->has_rank);
}

static int fewest_first(const void *left, const void *right)
{
	return compare_numbers(&(*(struct group *const *)left)->calls,
	                       &(*(struct group *const *)right)->calls);
}

static void describe_group(GString *text, const GArray *peers, const struct group *group)
{
	int named = 0;

	g_string_append(text, text->len ? "; " : "");
	FOR_EACH_ITEM(struct peer, peer, peers)
		if (is_in_hang(peer) && !strcmp(peer->place, group->name) &&
		    group->calls <= MAX_NAMED)
			g_string_append_printf(text, "%s%s", named++ ? ", " : "", peer->who);
	if (!named)
		g_string_append_printf(text, "%" PRId64 " processes", group->calls);
	g_string_append_printf(text, " %s in %s", group->calls > 1 ? "stand" : "stands",
	                       group->name);
}

static void find_hang(struct explanation *explanation)
{
	g_autoptr(GHashTable) places = groups__new();
	int64_t lost_ns = 0, longest_ns = 0;

	FOR_EACH_ITEM(struct peer, peer, explanation->peers) {
		if (is_in_hang(peer))
			groups__get(places, peer->place)->calls++;
		lost_ns += peer->is_stuck ? peer->silent_ns : 0;
		longest_ns = MAX(longest_ns, peer->is_stuck ? peer->silent_ns : 0);
	}
	if (!lost_ns)
		return;

	g_autoptr(GPtrArray) groups = groups__list(places);
	g_autoptr(GString) text = g_string_new(NULL);
	g_autofree char *time = text__duration(longest_ns);
	const struct peer *odd = NULL;

	g_ptr_array_sort(groups, fewest_first);
	for (guint i = 0; i < MIN(groups->len, MAX_NAMED); i++)
		describe_group(text, explanation->peers, groups->pdata[i]);
	/* Of two that differ, the one that is not waiting. */
	FOR_EACH_ITEM(struct peer, peer, explanation->peers)
		if (is_in_hang(peer) &&
		    groups__get(places, peer->place)->calls ==
		            ((struct group *)groups->pdata[0])->calls &&
		    (!odd || odd->is_stuck > peer->is_stuck))
			odd = peer;
	if (odd)
		explanation__add(
			explanation, CAUSE_HANG, lost_ns, g_strdup(odd->who), g_strdupv(odd->code),
			g_strdup_printf("no progress for at least %s; %s", time, text->str));
}

static double waiting_share(const struct peer *peer)
{
	return MIN((double)peer->waited_ns / (double)peer->steady_ns, 1);
}

static int least_waiting_first(const void *left, const void *right)
{
	double a = waiting_share(*(struct peer *const *)left),
	       b = waiting_share(*(struct peer *const *)right);

	return (a > b) - (a < b);
}

/* A collective ends for all at once, so the rank that comes last is the one that waits least. */
static void find_late_rank(struct explanation *explanation)
{
	g_autoptr(GPtrArray) ranks = g_ptr_array_new();

	FOR_EACH_ITEM(struct peer, peer, explanation->peers)
		if (peer->collectives >= MIN_COLLECTIVES && peer->steady_ns)
			g_ptr_array_add(ranks, peer);
	if (ranks->len < 2)
		return;
	g_ptr_array_sort(ranks, least_waiting_first);

	const struct peer *late = ranks->pdata[0], *usual = ranks->pdata[ranks->len / 2];
	double behind = waiting_share(usual) - waiting_share(late);
	g_autofree char *each =
		text__duration((int64_t)(behind * (double)late->steady_ns) / late->collectives);

	if (behind * LATE_PART > 1)
		explanation__add(explanation, CAUSE_LATE_RANK,
		                 (int64_t)(behind * (double)late->steady_ns * ranks->len),
		                 g_strdup(late->who), g_strdupv(late->gap_code),
		                 g_strdup_printf("about %s late for each of %" PRId64
		                                 " NCCL calls: it waits for the GPU %.0f%% of the "
		                                 "time, and the usual rank %.0f%%",
		                                 each, late->collectives, 100 * waiting_share(late),
		                                 100 * waiting_share(usual)));
}

void peers__compare(struct explanation *explanation)
{
	find_hang(explanation);
	find_late_rank(explanation);
}
