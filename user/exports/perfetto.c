/* Lays a job out as Perfetto's tracks. */
#include "user/exports/export.h"
#include "user/exports/packets.h"
#include "user/reports/call_groups.h"

enum {
	PID_BITS = 22, /* above them goes the node, since PIDs repeat from node to node */
	MAX_LANES = 64,
	FLOW_BITS = 40,
};

struct thread {
	int64_t process;
	uint64_t calls, states;
	char *title;
};

struct shape {
	uint64_t name, details;
	bool never_ends;
};

/* Slices that overlap without nesting need tracks of their own. */
struct lanes {
	int count;
	uint64_t tracks[MAX_LANES];
	int64_t free_ns[MAX_LANES];
};

struct layout {
	struct packets *packets;
	struct node *node;
	uint32_t number;       /* of the node */
	GHashTable *processes; /* tracks, by id */
	GPtrArray *threads;
	GArray *shapes;
	GHashTable *lanes, *ids; /* by any text */
	GHashTable *labels;      /* names, by id and state */
	GHashTable *flows;       /* the calls that have GPU work */
};

static int32_t unique(const struct layout *layout, int64_t pid)
{
	return (int32_t)(layout->number << PID_BITS | (uint32_t)pid);
}

static int64_t on_job_clock(const struct layout *layout, int64_t time_ns)
{
	return time_ns == NONE ? NONE : (int64_t)((uint64_t)time_ns + layout->node->shift_ns);
}

static uint64_t track_of_process(const struct layout *layout, int64_t process)
{
	return GPOINTER_TO_SIZE(g_hash_table_lookup(layout->processes, KEY(process)));
}

static void thread__free(struct thread *thread)
{
	if (thread)
		g_free(thread->title);
	g_free(thread);
}

static void add_threads(struct layout *layout, bool has_hosts)
{
	trace__bind_text(layout->node->trace, "host", has_hosts ? layout->node->host : NULL);
	FOR_EACH_ROW(row, layout->node->trace,
	             "SELECT id, pid, coalesce(name, 'process') || coalesce(' rank ' || rank, '') "
	             "|| coalesce(' on ' || :host || ', pid ' || pid, '') FROM process WHERE "
	             "selected(id, NULL)")
		g_hash_table_insert(
			layout->processes, KEY(row__number(row, 0)),
			KEY(packets__process(layout->packets, unique(layout, row__number(row, 1)),
		                             row__text(row, 2))));
	g_ptr_array_set_size(layout->threads, (int)node__id_limit(layout->node, "thread"));
	FOR_EACH_ROW(row, layout->node->trace,
	             "SELECT id, process, pid, tid, name, coalesce(name, 'thread') || ' ' || tid "
	             "FROM thread WHERE selected(process, NULL)") {
		struct thread thread = {
			row__number(row, 1),
			packets__thread(layout->packets, unique(layout, row__number(row, 2)),
			                unique(layout, row__number(row, 3)), row__text(row, 4))
		};

		if ((uint64_t)row__number(row, 0) >= layout->threads->len)
			continue;
		thread.title = g_strdup(row__text(row, 5));
		layout->threads->pdata[row__number(row, 0)] = g_memdup2(&thread, sizeof(thread));
	}
}

static uint64_t flow_of(const struct layout *layout, int64_t call)
{
	return g_hash_table_contains(layout->flows, KEY(call))
	               ? (uint64_t)layout->number << FLOW_BITS | call
	               : 0;
}

static void visit_call(void *context, const int64_t *values)
{
	struct layout *layout = context;
	const struct thread *thread = item_at(layout->threads, values[1]);

	if (!thread || (uint64_t)values[0] >= layout->shapes->len ||
	    !node__selects(layout->node, thread->process, values[2]))
		return;

	const struct shape *shape = &g_array_index(layout->shapes, struct shape, values[0]);
	int64_t start_ns = on_job_clock(layout, values[2]);

	packets__slice(layout->packets,
	               &(struct slice){ thread->calls, shape->name, start_ns,
	                                shape->never_ends
	                                        ? NONE
	                                        : (int64_t)((uint64_t)start_ns + MAX(values[3], 0)),
	                                shape->details, values[4], flow_of(layout, values[5]) });
}

static void add_calls(struct layout *layout)
{
	g_array_set_size(layout->shapes, node__id_limit(layout->node, "shape"));
	FOR_EACH_ROW(row, layout->node->trace,
	             "SELECT shape.id, folded || coalesce(': ' || name.short, '') || iif(result, ' "
	             "(failed)', ''), rtrim(coalesce('error ' || nullif(result, 0) || ', ', '') || "
	             "coalesce('grid ' || grid_x || 'x' || grid_y || 'x' || grid_z || ', block ' "
	             "|| block_x || 'x' || block_y || 'x' || block_z || ', ', '') || iif(stream "
	             "ISNULL, '', printf('stream 0x%x, ', stream)) || iif(captured, 'captured, ', "
	             "'') || coalesce(demangled, ''), ', '), result ISNULL AND NOT asynchronous "
	             "FROM shape JOIN api ON api.id = api" KERNEL_JOINS("shape"))
		if ((uint64_t)row__number(row, 0) < layout->shapes->len)
			g_array_index(layout->shapes, struct shape, row__number(row, 0)) =
				(struct shape){ packets__name(layout->packets, row__text(row, 1)),
				                packets__details(layout->packets,
				                                 row__text(row, 2)),
				                row__number(row, 3) == true };
	FOR_EACH_ROW(row, layout->node->trace, "SELECT call FROM gpu_activity WHERE call NOT NULL")
		g_hash_table_add(layout->flows, KEY(row__number(row, 0)));
	node__scan(layout->node, "call", "shape, thread, time_ns, duration_ns, bytes, id",
	           visit_call, layout);
}

static void visit_state(void *context, const int64_t *values)
{
	struct layout *layout = context;
	struct thread *thread = item_at(layout->threads, values[0]);
	int64_t start_ns = on_job_clock(layout, values[1]);

	if (!thread || !node__selects(layout->node, thread->process, values[1]))
		return;
	if (!thread->states) {
		g_autofree char *name = g_strconcat(thread->title, " state", NULL);

		thread->states = packets__track(
			layout->packets, track_of_process(layout, thread->process), name, false);
	}
	packets__slice(layout->packets,
	               &(struct slice){ thread->states,
	                                GPOINTER_TO_SIZE(g_hash_table_lookup(
						layout->labels,
						KEY((uint64_t)MAX(values[4], 0) * 4 + values[3]))),
	                                start_ns, (int64_t)((uint64_t)start_ns + values[2]) });
}

static void add_states(struct layout *layout)
{
	FOR_EACH_ROW(
		row, layout->node->trace,
		"SELECT coalesce(reason, 0) * 4 + state, CASE state WHEN 0 THEN 'running' WHEN 1 "
		"THEN 'runnable' ELSE 'blocked' END || coalesce(': ' || text, '') FROM (SELECT "
		"DISTINCT state, reason FROM thread_state) LEFT JOIN label ON label.id = reason")
		g_hash_table_insert(layout->labels, KEY(row__number(row, 0)),
		                    KEY(packets__name(layout->packets, row__text(row, 1))));
	node__scan(layout->node, "thread_state", "thread, start_ns, duration_ns, state, reason",
	           visit_state, layout);
}

static uint64_t find_lane(struct layout *layout, int64_t process, const char *title,
                          struct stretch time, bool nests)
{
	g_autofree char *key = g_strdup_printf("%" PRId64 " %s", process, title);
	struct lanes *lanes = g_hash_table_lookup(layout->lanes, key);
	int lane = 0;

	if (!lanes)
		g_hash_table_insert(layout->lanes, g_steal_pointer(&key),
		                    lanes = g_new0(struct lanes, 1));
	while (!nests && lane < MIN(lanes->count, MAX_LANES - 1) &&
	       lanes->free_ns[lane] > time.start_ns)
		lane++;
	if (lane == lanes->count)
		lanes->tracks[lanes->count++] = packets__track(
			layout->packets, track_of_process(layout, process), title, false);
	lanes->free_ns[lane] = time.end_ns == NONE ? INT64_MAX : time.end_ns;
	return lanes->tracks[lane];
}

/* Rows of a process, a track, whether its slices nest, a start, an end, a name, details, bytes and
 * a call. */
static void add_slices(struct layout *layout, const char *sql)
{
	FOR_EACH_ROW(row, layout->node->trace, sql) {
		struct stretch time = { on_job_clock(layout, row__number(row, 3)),
			                on_job_clock(layout, row__number(row, 4)) };

		packets__slice(
			layout->packets,
			&(struct slice){
				find_lane(layout, row__number(row, 0), row__text(row, 1) ?: "",
		                          time, row__number(row, 2) == true),
				packets__name(layout->packets, row__text(row, 5)), time.start_ns,
				time.end_ns, packets__details(layout->packets, row__text(row, 6)),
				row__number(row, 7), flow_of(layout, row__number(row, 8)) });
	}
}

/* Rows of a process or NULL, a track, a time and a value. */
static void add_counters(struct layout *layout, const char *sql)
{
	FOR_EACH_ROW(row, layout->node->trace, sql) {
		g_autofree char *key = g_strdup_printf("%" PRId64 " %s", row__number(row, 0),
		                                       row__text(row, 1) ?: "");
		uint64_t track = GPOINTER_TO_SIZE(g_hash_table_lookup(layout->ids, key));

		if (!track) {
			track = packets__track(layout->packets,
			                       track_of_process(layout, row__number(row, 0)),
			                       row__text(row, 1), true);
			g_hash_table_insert(layout->ids, g_steal_pointer(&key), KEY(track));
		}
		if (row__number(row, 3) != NONE)
			packets__count(layout->packets, track,
			               on_job_clock(layout, row__number(row, 2)),
			               row__number(row, 3));
	}
}

static void add_samples(struct layout *layout)
{
	g_autoptr(GHashTable) stacks = integer_map_new(NULL);

	FOR_EACH_ROW(row, layout->node->trace,
	             "SELECT pid, tid, time_ns, stack FROM sample WHERE pid AND stack AND "
	             "selected(process, time_ns)") {
		void *stack = g_hash_table_lookup(stacks, KEY(row__number(row, 3)));

		if (!stack) {
			g_autoptr(GPtrArray) frames =
				frames__of(node__frames(layout->node), row__number(row, 3));

			g_hash_table_insert(stacks, KEY(row__number(row, 3)),
			                    stack = KEY(packets__stack(layout->packets, frames)));
		}
		packets__sample(layout->packets, unique(layout, row__number(row, 0)),
		                unique(layout, row__number(row, 1)),
		                on_job_clock(layout, row__number(row, 2)), GPOINTER_TO_SIZE(stack));
	}
}

static void add_node(struct packets *packets, const struct job *job, guint number)
{
	g_autoptr(GHashTable) processes = integer_map_new(NULL);
	g_autoptr(GPtrArray) threads = g_ptr_array_new_with_free_func((GDestroyNotify)thread__free);
	g_autoptr(GArray) shapes = ARRAY_OF(struct shape);
	g_autoptr(GHashTable) lanes =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	g_autoptr(GHashTable) ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) labels = integer_map_new(NULL);
	g_autoptr(GHashTable) flows = integer_map_new(NULL);
	struct layout layout = { packets, job->nodes->pdata[number],
		                 number,  processes,
		                 threads, shapes,
		                 lanes,   ids,
		                 labels,  flows };

	add_threads(&layout, job->nodes->len > 1);
	add_calls(&layout);
	add_states(&layout);
	add_samples(&layout);
	add_slices(&layout,
	           "SELECT process, coalesce(thread.name, 'thread') || ' ' || tid || CASE kind "
	           "WHEN 0 THEN ' NVTX' WHEN 1 THEN ' NCCL' WHEN 2 THEN ' system calls' ELSE ' "
	           "probes' END || coalesce(' ' || (SELECT text FROM label WHERE id = domain), '') "
	           "|| iif(style IS 1, ' (start to end)', ''), style IS NOT 1, start_ns, iif(kind "
	           "= 3, coalesce(end_ns, start_ns), end_ns), text, 'result ' || result, bytes, "
	           "NULL FROM range CROSS JOIN thread ON thread.id = thread LEFT JOIN label ON "
	           "label.id = range.name WHERE selected(process, start_ns)");
	add_slices(
		&layout,
		"SELECT gpu_activity.process, printf('GPU %d', ordinal) || iif(stream ISNULL, '', "
		"printf(' stream 0x%x', stream)), 0, start_ns, end_ns, short, nullif(demangled, "
		"short), bytes, call FROM gpu_activity LEFT JOIN device ON device.id = device LEFT "
		"JOIN name ON name.id = name WHERE selected(gpu_activity.process, start_ns)");
	add_slices(&layout, "SELECT process, 'GPU proven idle', 1, start_ns, end_ns, 'idle', NULL, "
	                    "NULL, NULL FROM proven_idle WHERE selected(process, start_ns)");
	add_slices(&layout, "SELECT NULL, 'Not recorded' || coalesce(' on ' || :host, ''), 0, "
	                    "start_ns, end_ns, code, message, NULL, NULL FROM diagnostic WHERE "
	                    "code IN ('gap', 'lost_calls', 'paused') AND start_ns NOT NULL");
	add_counters(&layout, "SELECT process, memory_kind.name || ' memory' || iif(partial, ' "
	                      "since attach', '') || ' (B)', time_ns, live_bytes FROM memory_level "
	                      "JOIN memory_kind ON memory_kind.id = kind JOIN process ON "
	                      "process.id = process WHERE selected(process, time_ns)");
	add_counters(&layout,
	             "SELECT NULL, coalesce(:host || ' ', '') || 'GPU ' || (gpu - 1) || column2, "
	             "time_ns, CASE column1 WHEN 0 THEN utilization WHEN 1 THEN memory_bytes WHEN "
	             "2 THEN power_mw / 1000 ELSE sm_mhz END FROM gpu_reading, (VALUES (0, ' busy "
	             "(%)'), (1, ' memory (B)'), (2, ' power (W)'), (3, ' clock (MHz)')) WHERE "
	             "time_ns BETWEEN :from AND :to");
	node__forget_stacks(layout.node);
}

bool export_perfetto(const struct export_request *request, GError **error)
{
	AUTO(packets) *packets = packets__new(request->out);

	for (guint number = 0; number < request->job->nodes->len; number++)
		add_node(packets, request->job, number);
	return true;
}
