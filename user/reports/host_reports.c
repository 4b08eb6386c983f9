/* Reports on the host's side: ranges, thread states and CPU samples. */
#include "user/reports/profile.h"
#include "user/reports/report.h"
#include "user/reports/state_totals.h"

enum {
	SHOWN_PER_MILLE = 5, /* of the samples, for a row in the tree */
	MAX_INDENT = 60,
};

static void fill_bottom_up(const struct report *report, struct job *job, struct table *table)
{
	AUTO(profile) *profile = profile__new(job, PROFILE_CPU);
	g_autoptr(GHashTable) functions = groups__new();
	g_autoptr(GHashTable) modules = integer_map_new(NULL);

	for (const struct branch *branch = &profile->root;
	     (branch = branch__next(branch, false));) {
		const struct branch *above = branch->parent;

		if (branch->depth <= 1 + (job->nodes->len > 1))
			continue;

		struct group *function = groups__get(functions, branch->frame.label);

		/* A recursive function counts once. */
		while (above && above->frame.label != branch->frame.label)
			above = above->parent;
		function->calls += above ? 0 : branch->total;
		function->values.total += branch->own;
		g_hash_table_insert(modules, function,
		                    (void *)(branch->frame.module ?: branch->frame.file));
	}

	g_autoptr(GPtrArray) list = groups__list(functions);

	for (guint i = 0; i < list->len; i++) {
		const struct group *function = list->pdata[i];

		table__share(table, function->values.total, profile->root.total);
		table__share(table, function->calls, profile->root.total);
		table__number(table, function->values.total);
		table__text(table, function->name);
		table__text(table, g_hash_table_lookup(modules, function));
	}
	table__sort(table, 1, true);
	table__sort(table, 2, true);
}

static void fill_top_down(const struct report *report, struct job *job, struct table *table)
{
	AUTO(profile) *profile = profile__new(job, PROFILE_CPU);
	bool is_small = false;

	for (const struct branch *branch = &profile->root;
	     (branch = branch__next(branch, is_small));) {
		g_autofree char *label = g_strdup_printf(
			"%*s%s", MIN(branch->depth - 1, MAX_INDENT), "", branch->frame.label);

		is_small = branch->total < profile->root.total / 1000 * SHOWN_PER_MILLE;
		if (is_small)
			continue;
		table__share(table, branch->total, profile->root.total);
		table__share(table, branch->own, profile->root.total);
		table__number(table, branch->total);
		table__number(table, branch->depth - 1);
		table__text(table, label);
	}
}

static void fill_nccl(const struct report *report, struct job *job, struct table *table)
{
	report__fill_rows(report, job, table);
	if (table__rows(table))
		table->note = g_strdup("These calls only queue work, so they have no duration.");
}

static void fill_snapshots(const struct report *report, struct job *job, struct table *table)
{
	FOR_EACH_NODE(node, job) {
		FOR_EACH_ROW(row, node->trace, report->sql) {
			g_autoptr(GPtrArray) stack =
				frames__of(node__frames(node), row__number(row, 6));
			g_auto(GStrv) code = stack__own_code(stack, 1);

			table__text(table, job->nodes->len > 1 ? node->host : NULL);
			table__text(table, row__text(row, 0));
			table__number(table, row__number(row, 1));
			table__number(table, row__number(row, 2));
			for (int column = 3; column < 6; column++)
				table__text(table, row__text(row, column));
			table__text(table, code[0]);
		}
	}
}

static void fill_threads(const struct report *report, struct job *job, struct table *table)
{
	AUTO(state_totals) *totals = state_totals__read(job, false);
	bool has_hosts = report__add_host_column(job, table);

	for (guint i = 0; i < totals->threads->len; i++) {
		const struct thread_totals *thread = totals->threads->pdata[i];

		if (!(thread->turns || thread->time_ns[STATE_RUNNABLE] ||
		      thread->time_ns[STATE_BLOCKED]))
			continue;
		if (has_hosts)
			table__text(table, thread->node->host);
		table__number(table, thread->pid);
		table__number(table, thread->tid);
		for (int state = STATE_RUNNING; state <= STATE_BLOCKED; state++)
			table__number(table, thread->time_ns[state]);
		table__number(table, thread->turns);
		table__text(table, thread->name);
	}
	table__sort(table, 2 + has_hosts, true);
}

static void fill_waits(const struct report *report, struct job *job, struct table *table)
{
	AUTO(state_totals) *totals = state_totals__read(job, false);

	report__summarise(totals->waits, table);
}

#define FROM_RANGES(kind)                                                                          \
	" FROM range CROSS JOIN thread ON thread.id = thread LEFT JOIN label ON label.id = "       \
	"range.name"                                                                               \
	" WHERE kind = " kind " AND selected(process, start_ns)"

/* clang-format off */
const struct report host_reports[] = {
	{
		"range_sum", "nvtx_sum nvtxsum", "NVTX ranges",
		(const struct column[]){ TIME_SUMMARY_COLUMNS("Instances"), { "Style" }, { "Range" }, { 0 } },
		report__fill_summary,
		"SELECT iif(style, 'StartEnd', 'PushPop') || char(9)"
		" || coalesce((SELECT text FROM label WHERE id = domain) || ':', '')"
		" || coalesce(text, '(unnamed)'), end_ns - start_ns" FROM_RANGES("0") " AND style <> 2",
	},
	{
		"nccl_sum", NULL, "NCCL calls",
		(const struct column[]){
			{ "Pid", COLUMN_ID },
			{ "Communicator", .flags = COLUMN_MINOR },
			{ "Rank", COLUMN_ID },
			{ "Calls", COLUMN_COUNT },
			{ "Size (B)", COLUMN_BYTES },
			{ "Largest (B)", COLUMN_BYTES },
			{ "Operation" }, { 0 },
		},
		fill_nccl,
		"SELECT pid, printf('0x%x', communicator), rank, count(*), total(bytes), max(bytes), text"
		FROM_RANGES("1") " GROUP BY process, 2, 3, text ORDER BY 5 DESC, 1",
	},
	{
		"syscall_sum", "osrt_sum osrtsum", "System calls above the threshold (-t osrt)",
		(const struct column[]){ TIME_SUMMARY_COLUMNS("Num Calls"), { "Name" }, { 0 } },
		report__fill_summary, "SELECT text, end_ns - start_ns" FROM_RANGES("2"),
	},
	{
		"probe_sum", NULL, "Functions named by --probe",
		(const struct column[]){ TIME_SUMMARY_COLUMNS("Num Calls"), { "Name" }, { 0 } },
		report__fill_summary, "SELECT text, end_ns - start_ns" FROM_RANGES("3"),
	},
	{
		"thread_states", NULL, "Threads, by state",
		(const struct column[]){
			{ "Pid", COLUMN_ID },
			{ "Tid", COLUMN_ID },
			{ "Running (ns)", COLUMN_DURATION },
			{ "Runnable (ns)", COLUMN_DURATION },
			{ "Blocked (ns)", COLUMN_DURATION },
			{ "Turns", COLUMN_COUNT, COLUMN_MINOR },
			{ "Name" }, { 0 },
		},
		fill_threads,
	},
	{
		"wait_sum", NULL, "Time off the CPU, by reason, over all threads",
		(const struct column[]){ TIME_SUMMARY_COLUMNS("Count"), { "State" }, { "Reason" }, { 0 } },
		fill_waits,
	},
	{
		"cpu_bottom_up", NULL, "CPU samples, by the function that ran",
		(const struct column[]){
			{ "Self (%)", COLUMN_PERCENT },
			{ "Total (%)", COLUMN_PERCENT },
			{ "Samples", COLUMN_COUNT },
			{ "Function" },
			{ "Module", .flags = COLUMN_MINOR }, { 0 },
		},
		fill_bottom_up,
	},
	{
		"cpu_top_down", NULL, "CPU samples, from each process down",
		(const struct column[]){
			{ "Total (%)", COLUMN_PERCENT },
			{ "Self (%)", COLUMN_PERCENT },
			{ "Samples", COLUMN_COUNT, COLUMN_MINOR },
			{ "Depth", COLUMN_ID, COLUMN_MINOR },
			{ "Function" }, { 0 },
		},
		fill_top_down,
	},
	{
		"snapshots", NULL, "Each thread at the start and the end",
		(const struct column[]){
			{ "Host", .flags = COLUMN_IF_ANY },
			{ "Moment" },
			{ "Pid", COLUMN_ID, COLUMN_MINOR },
			{ "Tid", COLUMN_ID },
			{ "State" },
			{ "Reason" },
			{ "In Call", .flags = COLUMN_IF_ANY | COLUMN_WHOLE },
			{ "Code" }, { 0 },
		},
		fill_snapshots,
		"SELECT moment, pid, tid, state, reason, api, stack_id FROM snapshots"
		" WHERE pid IN (SELECT pid FROM process WHERE selected(id, NULL)) ORDER BY time_ns, pid, tid",
	},
	{ 0 },
};
/* clang-format on */
