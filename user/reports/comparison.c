#include "user/reports/comparison.h"

#include "user/reports/report.h"
#include "user/reports/state_totals.h"

#include <math.h>

enum {
	MIN_COUNT = 10,      /* fewer make no rate */
	MIN_TIME_SHARE = 50, /* a change must be worth one part in this many of the time */
};

enum kind {
	KERNELS,
	GPU_WORK,
	CALLS,
	WAITS,
	KINDS,
};

struct side {
	double seconds;
	GHashTable *groups[KINDS];
};

#define LAUNCH_TIME(order)                                                                         \
	"SELECT time_ns FROM call WHERE shape IN (SELECT shape.id FROM shape JOIN api ON api.id "  \
	"= api"                                                                                    \
	" WHERE kind GLOB '*launch' AND selected(process, NULL)) ORDER BY id " order

/* Start-up and the end are the same however long the run, and would bend every rate. */
static double narrow_to_launches(struct job *job)
{
	double seconds = 0;

	FOR_EACH_NODE(node, job) {
		int64_t first_ns = trace__value(node->trace, LAUNCH_TIME("")),
			last_ns = trace__value(node->trace, LAUNCH_TIME("DESC"));

		if (first_ns < last_ns)
			node__narrow(node, first_ns, last_ns + 1);
		seconds += (double)(node__until_ns(node) - node__since_ns(node)) / NS_PER_S;
	}
	return MAX(seconds / job->nodes->len, 1e-9);
}

/* Handles and PIDs differ from run to run. */
static GHashTable *fold_names(GHashTable *groups)
{
	GHashTable *folded = groups__new();

	FOR_EACH_VALUE(struct group, group, groups) {
		/* A wait goes by its reason, if it has one. */
		const char *whole =
			strchr(group->name, '\t') ? strchr(group->name, '\t') + 1 : group->name;
		const char *pid = strstr(whole, REASON_RIVAL) ? strrchr(whole, '(') : NULL;
		g_autofree char *name =
			g_str_has_prefix(whole, "(unnamed") ? g_strdup("(unnamed kernels)")
			: g_str_has_prefix(whole, "(opaque")
				? g_strdup("(opaque graphs)")
				: g_strndup(whole, pid ? (size_t)(pid - whole) : strlen(whole));
		struct group *into = groups__get(folded, g_strchomp(name));

		into->calls += group->calls - group->captured + group->replayed;
		into->values.count += group->values.count;
		into->values.total += group->values.total;
	}
	return folded;
}

static struct side measure(struct job *job)
{
	struct side side = { narrow_to_launches(job) };
	g_autoptr(GHashTable) gpu_work =
		report__group(job, "SELECT demangled, end_ns - start_ns FROM gpu_activity LEFT "
	                           "JOIN name ON name.id = name WHERE selected(process, start_ns)");
	AUTO(state_totals) *states = state_totals__read(job, true);

	side.groups[KERNELS] = fold_names(job__call_groups(job)->kernels);
	side.groups[GPU_WORK] = fold_names(gpu_work);
	side.groups[CALLS] = fold_names(job__call_groups(job)->apis);
	side.groups[WAITS] = fold_names(states->waits);
	return side;
}

static double change(double before, double after)
{
	return before == after ? 0 : 100 * (after - before) / before;
}

static double mean_ns(const struct group *group)
{
	return group->values.count ? (double)group->values.total / (double)group->values.count
	                           : NAN;
}

static void compare(struct table *table, enum kind kind, const char *name,
                    const struct side sides[2], double threshold)
{
	static const char *const kinds[] = { "kernel", "GPU work", "call", "wait" };
	const struct group *a = groups__get(sides[0].groups[kind], name),
			   *b = groups__get(sides[1].groups[kind], name);
	double rates[] = { (double)a->calls / sides[0].seconds,
		           (double)b->calls / sides[1].seconds };
	double time_shift = fabs((double)a->values.total / sides[0].seconds -
	                         (double)b->values.total / sides[1].seconds);
	double least_ns = (double)NS_PER_S / MIN_TIME_SHARE;
	/* A count can be off by one at each end, and waits come by chance. */
	double slack = 2 / MIN(sides[0].seconds, sides[1].seconds);
	bool rate_changed = fabs(change(rates[0], rates[1])) > threshold &&
	                    (kind == WAITS ? time_shift > least_ns
	                                   : MAX(a->calls, b->calls) >= MIN_COUNT &&
	                                             fabs(rates[0] - rates[1]) > slack);
	bool time_changed = fabs(change(mean_ns(a), mean_ns(b))) > threshold &&
	                    fabs(mean_ns(a) - mean_ns(b)) * MIN(rates[0], rates[1]) > least_ns;

	if (!rate_changed && !time_changed)
		return;
	table__text(table, kinds[kind]);
	table__real(table, rates[0]);
	table__real(table, rates[1]);
	table__real(table, change(rates[0], rates[1]));
	table__number(table, a->values.count ? a->values.total / a->values.count : NONE);
	table__number(table, b->values.count ? b->values.total / b->values.count : NONE);
	table__real(table, change(mean_ns(a), mean_ns(b)));
	table__text(table, name);
	table__real(table, time_shift);
}

struct table *comparison__run(struct job *before, struct job *after, double threshold)
{
	static const struct column columns[] = {
		{ "Kind", .flags = COLUMN_WHOLE },
		{ "A per Second", COLUMN_REAL, COLUMN_MINOR },
		{ "B per Second", COLUMN_REAL },
		{ "Rate (%)", COLUMN_CHANGE },
		{ "A Each (ns)", COLUMN_DURATION, COLUMN_MINOR },
		{ "B Each (ns)", COLUMN_DURATION },
		{ "Time (%)", COLUMN_CHANGE },
		{ "Name" },
		{ "Weight", COLUMN_REAL },
		{ 0 },
	};
	struct table *table = table__new(
		"diff", "What changed from A to B. Only GPU work is timed on the GPU.", columns);
	struct side sides[] = { measure(before), measure(after) };
	bool have_gpu_times = g_hash_table_size(sides[0].groups[GPU_WORK]) &&
	                      g_hash_table_size(sides[1].groups[GPU_WORK]);

	for (int kind = 0; kind < KINDS; kind++) {
		g_autoptr(GHashTable) names = groups__new();

		for (int side = 0; side < 2; side++)
			FOR_EACH_VALUE(struct group, group, sides[side].groups[kind])
				groups__get(names, group->name)->calls =
					kind != GPU_WORK || have_gpu_times;

		g_autoptr(GPtrArray) list = groups__list(names);

		for (guint i = 0; i < list->len; i++)
			compare(table, kind, ((struct group *)list->pdata[i])->name, sides,
			        threshold);
		g_hash_table_unref(sides[0].groups[kind]);
		g_hash_table_unref(sides[1].groups[kind]);
	}
	table__sort(table, table->columns->len - 1, true);
	table__drop_column(table, table->columns->len - 1);
	return table;
}
