/* Reports on the GPU's side: what was measured there, and what can be proved from the host. */
#include "user/reports/occupancy.h"
#include "user/reports/report.h"

static void fill_sizes(const struct report *report, struct job *job, struct table *table)
{
	g_autoptr(GHashTable) groups = report__group(job, report->sql);
	g_autoptr(GPtrArray) operations = groups__list(groups);

	for (guint i = 0; i < operations->len; i++) {
		struct group *operation = operations->pdata[i];
		struct statistics statistics = distribution__describe(&operation->values);

		table__number(table, statistics.total);
		table__number(table, operation->calls);
		report__add_statistics(table, &statistics);
		table__text(table, operation->name);
	}
	table__sort(table, 0, true);
}

static void count_call(void *context, const int64_t *values)
{
	GArray *counts = context;

	if ((uint64_t)values[0] < counts->len)
		g_array_index(counts, int64_t, values[0]) += values[1];
}

static void fill_geometry(const struct report *report, struct job *job, struct table *table)
{
	FOR_EACH_NODE(node, job) {
		g_autoptr(GArray) counts =
			g_array_set_size(ARRAY_OF(int64_t), node__id_limit(node, "shape"));

		node__scan(node, "call",
		           node->is_filtered ? "shape, selected((SELECT process FROM shape WHERE "
		                               "id = shape), time_ns)"
		                             : "shape, 1",
		           count_call, counts);
		FOR_EACH_ROW(row, node->trace, report->sql) {
			g_auto(GStrv) shapes = g_strsplit(row__text(row, 0) ?: "", ",", -1);
			int64_t launches = 0;

			for (char **shape = shapes; *shape; shape++)
				if (strtoull(*shape, NULL, 10) < counts->len)
					launches += g_array_index(counts, int64_t,
					                          strtoull(*shape, NULL, 10));
			if (!launches)
				continue;
			table__text(table, job->nodes->len > 1 ? node->host : NULL);
			table__number(table, launches);
			table__text(table, row__text(row, 1));
			table__text(table, row__text(row, 2));
			table__number(table, row__number(row, 3));
			table__number(table, row__number(row, 4));
			table__real(table,
			            occupancy__percent(row__number(row, 5), row__number(row, 6),
			                               row__number(row, 4), row__number(row, 3)));
			table__text(table, row__text(row, 7));
		}
	}
	table__sort(table, 1, true);
	if (!job__has(job, "SELECT 1 FROM gpu_activity"))
		table->note = g_strdup(
			"Registers, static shared memory and occupancy need record --gpu-times.");
}

#define FROM_ACTIVITY                                                                              \
	" FROM gpu_activity LEFT JOIN name ON name.id = name WHERE selected(process, start_ns)"

/* clang-format off */
const struct report gpu_reports[] = {
	{
		"gpu_waits", NULL, "Waiting: the host for the GPU, and the GPU for the host",
		(const struct column[]){
			{ "Pid", COLUMN_ID },
			{ "Syncs", COLUMN_COUNT },
			{ "Host Waited (ns)", COLUMN_DURATION },
			{ "GPU Idle At Least (ns)", COLUMN_DURATION },
			{ "Longest Idle (ns)", COLUMN_DURATION },
			{ "Basis" }, { 0 },
		},
		.sql = "SELECT pid, coalesce(syncs, 0), coalesce(waited, 0), coalesce(idle, 0), longest,"
		" iif(partial, 'work since attach', 'all work') FROM process"
		" LEFT JOIN (SELECT process AS id, count(*) AS syncs, total(duration_ns) AS waited"
		"  FROM call CROSS JOIN shape ON shape.id = shape WHERE shape IN"
		"  (SELECT shape.id FROM shape JOIN api ON api.id = api WHERE kind = 'sync')"
		"  AND selected(process, time_ns) GROUP BY 1) USING (id)"
		" LEFT JOIN (SELECT process AS id, total(end_ns - start_ns) AS idle,"
		"  max(end_ns - start_ns) AS longest FROM proven_idle"
		"  WHERE selected(process, start_ns) GROUP BY 1) USING (id)"
		" WHERE id IN (SELECT process FROM shape) AND selected(id, NULL)",
	},
	{
		"launch_geometry", NULL, "Launches by grid and block, with theoretical occupancy",
		(const struct column[]){
			{ "Host", .flags = COLUMN_IF_ANY },
			{ "Launches", COLUMN_COUNT },
			{ "Grid", .flags = COLUMN_WHOLE },
			{ "Block", .flags = COLUMN_WHOLE },
			{ "Shared (B)", COLUMN_BYTES },
			{ "Registers", COLUMN_COUNT, COLUMN_IF_ANY },
			{ "Occupancy (%)", COLUMN_PERCENT, COLUMN_IF_ANY },
			{ "Name" }, { 0 },
		},
		fill_geometry,
		"SELECT group_concat(shape.id), grid_x || 'x' || grid_y || 'x' || grid_z,"
		" block_x || 'x' || block_y || 'x' || block_z, coalesce(shared, shared_bytes), registers,"
		" (SELECT min(capability) FROM gpu WHERE coalesce(device.uuid, uuid) = uuid"
		"  GROUP BY NULL HAVING min(capability) = max(capability)),"
		" block_x * block_y * block_z, " KERNEL_LABEL
		" FROM shape JOIN api ON api.id = api JOIN process ON process.id = shape.process"
		" LEFT JOIN device ON device.id = device" KERNEL_JOINS("shape")
		" LEFT JOIN (SELECT shape AS id, max(registers) AS registers, max(shared_bytes) AS shared"
		"  FROM gpu_activity JOIN call ON call.id = call GROUP BY 1) measured ON measured.id = shape.id"
		" WHERE kind = 'launch' AND result IS 0 GROUP BY 8, 2, 3, 4, 5, 6",
	},
	{
		"gpu_counters", NULL, "GPUs, as NVML reports them",
		(const struct column[]){
			{ "GPU" },
			{ "Avg Busy (%)", COLUMN_PERCENT },
			{ "Peak Memory (B)", COLUMN_BYTES },
			{ "Avg Watts", COLUMN_REAL },
			{ "Min SM MHz", COLUMN_COUNT, COLUMN_MINOR },
			{ "Throttled (%)", COLUMN_PERCENT },
			{ "UUID", .flags = COLUMN_MINOR }, { 0 },
		},
		.sql = "SELECT name, avg(utilization), max(gpu_reading.memory_bytes), avg(power_mw) / 1000,"
		" min(sm_mhz), 100 * avg(throttle_reasons & " THROTTLE_SLOWDOWNS " <> 0), uuid"
		" FROM gpu_reading JOIN gpu ON gpu.id = gpu"
		" WHERE time_ns BETWEEN :from AND :to GROUP BY gpu",
	},
	{
		"gpu_kernel_sum", "cuda_gpu_kern_sum gpukernsum", "Kernels, by time on the GPU",
		(const struct column[]){ TIME_SUMMARY_COLUMNS("Instances"), { "Name" }, { 0 } },
		report__fill_summary,
		"SELECT demangled, end_ns - start_ns" FROM_ACTIVITY " AND kind = 0",
		NEEDS_GPU_TIMES,
	},
	{
		"gpu_copy_sum", "cuda_gpu_mem_time_sum gpumemtimesum", "Copies and memsets, by time on the GPU",
		(const struct column[]){ TIME_SUMMARY_COLUMNS("Count"), { "Operation" }, { 0 } },
		report__fill_summary,
		"SELECT mangled, end_ns - start_ns" FROM_ACTIVITY " AND kind <> 0",
		NEEDS_GPU_TIMES,
	},
	{
		"copy_size_sum", "cuda_gpu_mem_size_sum gpumemsizesum", "Copies and memsets, by size",
		(const struct column[]){
			{ "Total (MB)", COLUMN_MEGABYTES },
			{ "Count", COLUMN_COUNT },
			STATISTICS_COLUMNS("MB", COLUMN_MEGABYTES),
			{ "Operation" }, { 0 },
		},
		fill_sizes,
		/* Sizes need no GPU times: a process without them has the sizes of its calls. */
		"SELECT mangled, bytes" FROM_ACTIVITY " AND kind <> 0 UNION ALL"
		" SELECT iif(kind = 'memset', '[CUDA memset]',"
		"  printf('[CUDA memcpy %s-to-%s]', origin.side, target.side)), bytes"
		" FROM call CROSS JOIN shape ON shape.id = shape JOIN api ON api.id = api"
		" LEFT JOIN memory_kind origin ON origin.id = source"
		" LEFT JOIN memory_kind target ON target.id = destination"
		" WHERE kind IN ('copy', 'memset') AND result = 0 AND NOT captured"
		" AND selected(process, time_ns) AND process NOT IN (SELECT process FROM gpu_activity)",
	},
	{ 0 },
};
/* clang-format on */
