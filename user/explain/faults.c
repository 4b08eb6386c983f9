/* Findings that need no timeline: errors, CUDA after a fork, leaks and throttling. */
#include "user/base/text.h"
#include "user/explain/explanation.h"

enum {
	SLICES = 8,
	MIN_GROWING_SLICES = 7,
	MIN_THROTTLED_PERCENT = 10,
};

/* clang-format off */
#define STACK_OF_CALL \
	"(SELECT stack FROM stack_at JOIN thread USING (tid)" \
	" WHERE time_ns = first_ns AND thread.id = thread)"
#define FIRST_CALL(of_shapes) \
	"(SELECT id FROM call WHERE shape IN (SELECT shape.id FROM shape JOIN api ON api.id = api" \
	" WHERE " of_shapes ") ORDER BY id)"
#define MATTERS "(kind <> 'other' OR folded = 'cuInit')"

/* After a late attach we have not seen the parent's cuInit, but the driver gives the child error 3. */
#define MISUSES_FORK \
	"SELECT child.id FROM process child JOIN process parent ON parent.pid = child.ppid" \
	" WHERE NOT child.execed AND child.id IN (SELECT process FROM shape) AND (" \
	"  parent.partial AND child.id IN (SELECT process FROM shape WHERE result = 3)" \
	"  OR parent.id IN (SELECT process FROM shape JOIN api ON api.id = api" \
	"   WHERE folded = 'cuInit' AND result = 0)" \
	"  AND child.start_ns > (SELECT time_ns FROM call" \
	"   WHERE id = " FIRST_CALL("process = parent.id AND folded = 'cuInit'") "))"

/* These three begin with a PID, a rank and a stack. */
static const char forks_sql[] =
	"SELECT pid, rank, " STACK_OF_CALL ", ppid, folded"
	" FROM (SELECT pid, rank, ppid, time_ns AS first_ns, thread, shape FROM process"
	"  JOIN call ON call.id = " FIRST_CALL("process = process.id")
	"  WHERE process.id IN (" MISUSES_FORK ") AND selected(process.id, NULL))"
	" JOIN shape ON shape.id = shape JOIN api ON api.id = api";

static const char errors_sql[] =
	"SELECT pid, rank, " STACK_OF_CALL ", failures, folded,"
	" coalesce(failure.name, 'error ' || result), meaning, " MATTERS
	" FROM (SELECT shape, thread, min(time_ns) AS first_ns, count(*) AS failures"
	"  FROM call CROSS JOIN shape ON shape.id = shape"
	"  WHERE shape IN (SELECT id FROM shape JOIN failure USING (api, result)"
	"   WHERE NOT routine AND process NOT IN (" MISUSES_FORK "))"
	"  AND selected(process, time_ns)"
	"  GROUP BY process, api IN (SELECT id FROM api WHERE " MATTERS "))"
	" JOIN shape ON shape.id = shape JOIN failure USING (api, result)"
	" JOIN api ON api.id = shape.api JOIN process ON process.id = process ORDER BY first_ns";

static const char leak_sql[] =
	"SELECT pid, rank, (SELECT " STACK_OF_CALL " AS stack"
	" FROM (SELECT time_ns AS first_ns, thread FROM allocation JOIN call ON call.id = call"
	"  WHERE process = :process AND coalesce(end_ns, :until) >= :until"
	"  ORDER BY allocation.id DESC LIMIT 200)"
	" GROUP BY 1 ORDER BY stack ISNULL, count(*) DESC) FROM process WHERE id = :process";

/* A GPU that is known to be another job's is left out. */
static const char throttling_sql[] =
	"SELECT uuid, 100 * avg(slowed), avg(iif(slowed, sm_mhz, NULL)), max(sm_mhz),"
	" (:to - :from) * avg(slowed), rtrim(iif(max(reasons & 0x84), 'power, ', '')"
	"  || iif(max(reasons & 0x60), 'heat, ', '') || iif(max(reasons & 8), 'hardware', ''), ', ')"
	" FROM (SELECT *, throttle_reasons AS reasons,"
	"  throttle_reasons & " THROTTLE_SLOWDOWNS " <> 0 AS slowed FROM gpu_reading)"
	" JOIN gpu ON gpu.id = gpu WHERE time_ns BETWEEN :from AND :to"
	" AND EXISTS (SELECT 1 FROM shape JOIN device ON device.id = device"
	"  WHERE coalesce(device.uuid, gpu.uuid) = gpu.uuid) GROUP BY gpu";
/* clang-format on */

static void add(struct explanation *explanation, struct node *node, enum cause cause,
                const struct row *row, char *evidence)
{
	explanation__add(
		explanation, cause, NONE,
		explanation__who(explanation, node, row__number(row, 0), row__number(row, 1)),
		node__code(node, row__number(row, 2)), evidence);
}

static void find_forks(struct explanation *explanation, struct node *node)
{
	FOR_EACH_ROW(row, node->trace, forks_sql)
		add(explanation, node, CAUSE_FORK, row,
		    g_strdup_printf(
			    "it called %s, and was forked with no exec from process %" PRId64
			    ", which had started CUDA",
			    row__text(row, 4), row__number(row, 3)));
}

static void find_errors(struct explanation *explanation, struct node *node)
{
	if (trace__value(node->trace, "SELECT 1 FROM failure WHERE NOT routine") == NONE)
		return;
	FOR_EACH_ROW(row, node->trace, errors_sql)
		add(explanation, node, row__number(row, 7) ? CAUSE_FAILED_WORK : CAUSE_ERRORS, row,
		    g_strdup_printf("%" PRId64 " failed; the first is %s with %s%s%s",
		                    row__number(row, 3), row__text(row, 4), row__text(row, 5),
		                    row__text(row, 6) ? ": " : "", row__text(row, 6) ?: ""));
}

/* A caching allocator frees nothing either, but it stops growing. */
static void find_leaks(struct explanation *explanation, struct timeline *timeline)
{
	struct node *node = timeline->node;
	g_autoptr(GHashTable) growths = integer_map_new(g_free);

	FOR_EACH_ROW(row, node->trace,
	             "SELECT process, start_ns, end_ns, bytes FROM allocation WHERE bytes BETWEEN "
	             "1 AND 1 << 40") {
		const struct feeder *feeder = item_at(timeline->feeders, row__number(row, 0));
		int64_t *growth = g_hash_table_lookup(growths, feeder);

		if (!feeder)
			continue;
		if (!growth)
			g_hash_table_insert(growths, (void *)feeder,
			                    growth = g_new0(int64_t, SLICES));
		for (int end = 0; end < 2; end++) {
			int64_t time_ns = row__number(row, 1 + end);

			if (time_ns > feeder->steady.start_ns && time_ns < feeder->steady.end_ns)
				growth[(time_ns - feeder->steady.start_ns) /
				       (stretch__ns(feeder->steady) / SLICES + 1)] +=
					row__number(row, 3) * (end ? -1 : 1);
		}
	}
	FOR_EACH_PRESENT(struct feeder, feeder, timeline->feeders) {
		const int64_t *growth = g_hash_table_lookup(growths, feeder);
		int64_t growing = 0, bytes = 0;

		for (int slice = 0; growth && slice < SLICES; slice++) {
			growing += growth[slice] > 0;
			bytes += growth[slice];
		}
		if (growing < MIN_GROWING_SLICES || growth[SLICES - 1] <= 0 || bytes <= 0)
			continue;

		g_autofree char *total = text__bytes(bytes);
		g_autofree char *time = text__duration(stretch__ns(feeder->steady));

		trace__bind(node->trace, "process", feeder->id);
		trace__bind(node->trace, "until", feeder->steady.end_ns);
		FOR_EACH_ROW(row, node->trace, leak_sql)
			add(explanation, node, CAUSE_LEAK, row,
			    g_strdup_printf("it grew steadily, by %s in %s", total, time));
	}
}

static void find_throttling(struct explanation *explanation, struct node *node)
{
	FOR_EACH_ROW(row, node->trace, throttling_sql) {
		int64_t slowed_mhz = row__number(row, 2), best_mhz = row__number(row, 3);

		if (row__number(row, 1) < MIN_THROTTLED_PERCENT)
			continue;
		explanation__add(explanation, CAUSE_THROTTLING,
		                 slowed_mhz > 0 && slowed_mhz < best_mhz
		                         ? (int64_t)((double)row__number(row, 4) *
		                                     (1 - (double)slowed_mhz / (double)best_mhz))
		                         : NONE,
		                 g_strdup_printf("%s on %s", row__text(row, 0), node->host),
		                 g_new0(char *, 1),
		                 g_strdup_printf("held back by %s in %" PRId64
		                                 "%% of NVML's readings",
		                                 row__text(row, 5), row__number(row, 1)));
	}
}

void faults__find(struct explanation *explanation, struct timeline *timeline)
{
	find_forks(explanation, timeline->node);
	find_errors(explanation, timeline->node);
	find_leaks(explanation, timeline);
	find_throttling(explanation, timeline->node);
}
