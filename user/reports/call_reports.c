/* Reports on what the host asked of the driver. Their times are the host's. */
#include "user/reports/report.h"

static void fill_apis(const struct report *report, struct job *job, struct table *table)
{
	report__summarise(job__call_groups(job)->apis, table);
}

static void fill_launches(const struct report *report, struct job *job, struct table *table)
{
	g_autoptr(GPtrArray) kernels = groups__list(job__call_groups(job)->kernels);

	for (guint i = 0; i < kernels->len; i++) {
		struct group *kernel = kernels->pdata[i];
		struct statistics statistics = distribution__describe(&kernel->values);

		table__number(table, group__runs(kernel));
		table__number(table, kernel->replayed);
		table__number(table, kernel->captured);
		table__number(table, kernel->failed);
		table__number(table, statistics.total);
		report__add_statistics(table, &statistics);
		table__text(table, kernel->name);
	}
	table__sort(table, 3, true);
	table__sort(table, 0, true);
}

static void fill_transfers(const struct report *report, struct job *job, struct table *table)
{
	g_autoptr(GPtrArray) transfers = groups__list(job__call_groups(job)->transfers);

	for (guint i = 0; i < transfers->len; i++) {
		struct group *transfer = transfers->pdata[i];
		struct statistics statistics = distribution__describe(&transfer->values);

		table__number(table, transfer->calls);
		table__number(table, transfer->bytes);
		table__number(table, statistics.total);
		report__add_statistics(table, &statistics);
		table__text(table, transfer->name);
	}
	table__sort(table, 1, true);
}

static void fill_memory(const struct report *report, struct job *job, struct table *table)
{
	report__fill_rows(report, job, table);
	if (table__rows(table) && job__has(job, "SELECT 1 FROM process WHERE partial AND id IN "
	                                        "(SELECT process FROM allocation)"))
		table->note = g_strdup(
			"\"since attach\": what was allocated before then is not counted.");
}

#define MEMORY_BASIS "iif(partial, 'since attach', 'whole life')"

/* clang-format off */
const struct report call_reports[] = {
	{
		"api_sum", "cuda_api_sum cudaapisum", "CUDA calls, by host time",
		(const struct column[]){ TIME_SUMMARY_COLUMNS("Num Calls"), { "Name" }, { 0 } },
		fill_apis,
	},
	{
		"launch_sum", NULL, "Kernels, with the host time of their launch calls",
		(const struct column[]){
			{ "Launches", COLUMN_COUNT },
			{ "By Graphs", COLUMN_COUNT, COLUMN_IF_ANY },
			{ "Captured", COLUMN_COUNT, COLUMN_IF_ANY },
			{ "Failed", COLUMN_COUNT, COLUMN_IF_ANY },
			{ "Host Time (ns)", COLUMN_DURATION },
			STATISTICS_COLUMNS("ns", COLUMN_DURATION),
			{ "Name" }, { 0 },
		},
		fill_launches,
	},
	{
		"copy_sum", NULL, "Copies and memsets, with the host time of their calls",
		(const struct column[]){
			{ "Count", COLUMN_COUNT },
			{ "Size (B)", COLUMN_BYTES },
			{ "Host Time (ns)", COLUMN_DURATION },
			STATISTICS_COLUMNS("ns", COLUMN_DURATION),
			{ "Operation" }, { 0 },
		},
		fill_transfers,
	},
	{
		"memory", NULL, "Memory",
		(const struct column[]){
			{ "Pid", COLUMN_ID },
			{ "Kind" },
			{ "Allocations", COLUMN_COUNT },
			{ "Allocated (B)", COLUMN_BYTES, COLUMN_MINOR },
			{ "Peak (B)", COLUMN_BYTES },
			{ "Never Freed (B)", COLUMN_BYTES },
			{ "Basis" }, { 0 },
		},
		fill_memory,
		"SELECT pid, memory_kind.name, count(*), total(bytes), peak,"
		" total(iif(allocation.end_ns ISNULL, bytes, 0)), " MEMORY_BASIS
		" FROM allocation JOIN process ON process.id = allocation.process"
		" JOIN memory_kind ON memory_kind.id = allocation.kind"
		" LEFT JOIN (SELECT process, kind, max(live_bytes) AS peak FROM memory_level"
		"  WHERE selected(process, time_ns) GROUP BY 1, 2) USING (process, kind)"
		" WHERE selected(process, allocation.start_ns) GROUP BY process, kind",
	},
	{
		"leaks", NULL, "Memory that was never freed",
		(const struct column[]){
			{ "Pid", COLUMN_ID },
			{ "Kind" },
			{ "Count", COLUMN_COUNT },
			{ "Size (B)", COLUMN_BYTES },
			{ "First (ns)", COLUMN_DURATION, COLUMN_MINOR },
			{ "Last (ns)", COLUMN_DURATION, COLUMN_MINOR },
			{ "Basis", .flags = COLUMN_MINOR },
			{ "Allocated By" }, { 0 },
		},
		fill_memory,
		"SELECT pid, memory_kind.name, count(*), total(allocation.bytes),"
		" min(allocation.start_ns) + :shift, max(allocation.start_ns) + :shift, " MEMORY_BASIS ","
		" folded FROM allocation JOIN process ON process.id = allocation.process"
		" JOIN memory_kind ON memory_kind.id = allocation.kind"
		" LEFT JOIN call ON call.id = call LEFT JOIN shape ON shape.id = shape"
		" LEFT JOIN api ON api.id = api"
		" WHERE allocation.end_ns ISNULL AND selected(process.id, allocation.start_ns)"
		" GROUP BY process.id, allocation.kind, folded ORDER BY 4 DESC",
	},
	{
		"errors", NULL, "Failed calls",
		(const struct column[]){
			{ "Count", COLUMN_COUNT },
			{ "First (ns)", COLUMN_DURATION, COLUMN_MINOR },
			{ "Call", .flags = COLUMN_WHOLE },
			{ "Code", COLUMN_ID },
			{ "Error", .flags = COLUMN_WHOLE },
			{ "Routine", .flags = COLUMN_IF_ANY },
			{ "Meaning" }, { 0 },
		},
		.sql = "SELECT count(*), min(time_ns) + :shift, folded, failure.result, failure.name,"
		" iif(routine, 'yes', NULL), meaning FROM call"
		" CROSS JOIN shape ON shape.id = shape JOIN failure USING (api, result)"
		" JOIN api ON api.id = shape.api"
		" WHERE EXISTS (SELECT 1 FROM failure) AND shape IN (SELECT id FROM shape WHERE result)"
		" AND selected(process, time_ns) GROUP BY 3, 4 ORDER BY routine, 1 DESC",
	},
	{
		"api_trace", "cuda_api_trace cudaapitrace", "Each CUDA call",
		(const struct column[]){
			{ "Start (ns)", COLUMN_DURATION },
			{ "Duration (ns)", COLUMN_DURATION },
			{ "Name" },
			{ "Result", COLUMN_ID },
			{ "CorrID", COLUMN_ID },
			{ "Pid", COLUMN_ID },
			{ "Tid", COLUMN_ID },
			{ "T-Pri", COLUMN_ID, COLUMN_IF_ANY },
			{ "Thread Name", .flags = COLUMN_MINOR }, { 0 },
		},
		.sql = "SELECT time_ns + :shift, duration_ns, folded, result, call.id, pid, tid, NULL,"
		" thread.name FROM call CROSS JOIN shape ON shape.id = shape"
		" JOIN api ON api.id = api JOIN thread ON thread.id = thread"
		" WHERE selected(shape.process, time_ns) ORDER BY time_ns",
	},
	{ 0 },
};
/* clang-format on */
