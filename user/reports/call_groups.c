#include "user/reports/call_groups.h"

/* Where the calls of one shape go. */
struct route {
	int64_t process;
	int64_t graph; /* if it replays one whose kernels are known */
	int64_t calls;
	bool failed;
	bool captured;
	struct group *api;
	struct group *detail; /* its kernel or transfer */
};

struct scan {
	struct node *node;
	struct route *routes; /* by shape id */
	int64_t shapes;
};

static void group__free(struct group *group)
{
	distribution__clear(&group->values);
	g_free(group->name);
	g_free(group);
}

GHashTable *groups__new(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)group__free);
}

struct group *groups__get(GHashTable *groups, const char *name)
{
	struct group *group = g_hash_table_lookup(groups, name ?: "(unknown)");

	if (!group) {
		group = g_new0(struct group, 1);
		group->name = g_strdup(name ?: "(unknown)");
		g_hash_table_insert(groups, group->name, group);
	}
	return group;
}

static int compare_names(const void *left, const void *right)
{
	return strcmp((*(struct group *const *)left)->name, (*(struct group *const *)right)->name);
}

GPtrArray *groups__list(GHashTable *groups)
{
	GPtrArray *list = g_ptr_array_new();

	FOR_EACH_VALUE(struct group, group, groups)
		if (group->calls || group->replayed)
			g_ptr_array_add(list, group);
	g_ptr_array_sort(list, compare_names);
	return list;
}

static void load_routes(struct scan *scan, struct call_groups *groups)
{
	scan->shapes = node__id_limit(scan->node, "shape");
	scan->routes = g_new0(struct route, scan->shapes);
	FOR_EACH_ROW(row, scan->node->trace,
	             "SELECT shape.id, shape.process, iif(opaque, NULL, graph), result <> 0, "
	             "captured, folded, CASE WHEN api.kind = 'launch' THEN " KERNEL_LABEL
	             "  WHEN opaque THEN printf('(opaque graph 0x%x in process %d)', graph.handle, "
	             "pid) END, CASE api.kind WHEN 'memset' THEN 'memset'  WHEN 'copy' THEN "
	             "coalesce(origin.name || ' to ' || target.name, 'unknown to unknown') END "
	             "FROM shape JOIN api ON api.id = api JOIN process ON process.id = "
	             "shape.process LEFT JOIN graph ON graph.id = graph" KERNEL_JOINS(
			     "shape") " LEFT JOIN memory_kind origin ON origin.id = shape.source"
	                              " LEFT JOIN memory_kind target ON target.id = destination") {
		int64_t id = row__number(row, 0);
		struct route route = {
			.process = row__number(row, 1),
			.graph = row__number(row, 2),
			.failed = row__number(row, 3) == true,
			.captured = row__number(row, 4) == true,
			.api = groups__get(groups->apis, row__text(row, 5)),
		};

		if (row__text(row, 6))
			route.detail = groups__get(groups->kernels, row__text(row, 6));
		else if (row__text(row, 7) && !route.failed && !route.captured)
			route.detail = groups__get(groups->transfers, row__text(row, 7));
		if (id > 0 && id < scan->shapes)
			scan->routes[id] = route;
	}
}

static struct route *route_of(const struct scan *scan, int64_t shape)
{
	return shape > 0 && shape < scan->shapes && scan->routes[shape].api ? &scan->routes[shape]
	                                                                    : NULL;
}

static void visit_call(void *context, const int64_t *values)
{
	struct scan *scan = context;
	struct route *route = route_of(scan, values[0]);
	int64_t duration_ns = values[1], bytes = values[2];

	if (!route ||
	    (scan->node->is_filtered && !node__selects(scan->node, route->process, values[3])))
		return;
	route->calls++;
	distribution__add(&route->api->values, duration_ns);
	if (!route->detail)
		return;
	distribution__add(&route->detail->values, duration_ns);
	if (bytes > 0 && __builtin_add_overflow(route->detail->bytes, bytes, &route->detail->bytes))
		route->detail->bytes = INT64_MAX;
}

static void count_into(struct group *group, const struct route *route)
{
	if (!group)
		return;
	group->calls += route->calls;
	group->failed += route->failed ? route->calls : 0;
	group->captured += route->captured && !route->failed ? route->calls : 0;
}

static void settle_routes(struct scan *scan, struct call_groups *groups)
{
	g_autoptr(GHashTable) replays = integer_map_new(NULL);

	for (struct route *route = scan->routes; route < scan->routes + scan->shapes; route++) {
		count_into(route->api, route);
		count_into(route->detail, route);
		if (route->graph > 0 && !route->failed && !route->captured)
			g_hash_table_insert(replays, KEY(route->graph),
			                    KEY(GPOINTER_TO_SIZE(g_hash_table_lookup(
							replays, KEY(route->graph))) +
			                        route->calls));
	}
	FOR_EACH_ROW(row, scan->node->trace,
	             "SELECT graph_kernel.graph, count, " KERNEL_LABEL
	             " FROM graph_kernel JOIN (SELECT DISTINCT graph, pid FROM shape JOIN process "
	             "ON process.id = process) USING (graph)" KERNEL_JOINS("graph_kernel"))
		groups__get(groups->kernels, row__text(row, 2))->replayed +=
			(int64_t)(GPOINTER_TO_SIZE(
					  g_hash_table_lookup(replays, KEY(row__number(row, 0)))) *
		                  row__number(row, 1));
	g_free(scan->routes);
}

static void scan_calls(struct scan *scan)
{
	node__scan(scan->node, "call",
	           scan->node->is_filtered ? "shape, duration_ns, bytes, time_ns"
	                                   : "shape, duration_ns, bytes",
	           visit_call, scan);
}

static void add_total(struct group *group, int64_t calls, int64_t total_ns)
{
	if (!group || total_ns == NONE)
		return;
	group->values.count += calls;
	group->values.total += total_ns;
}

static void read_totals(struct scan *scan)
{
	FOR_EACH_ROW(row, scan->node->trace, "SELECT shape, calls, total_ns FROM shape_total") {
		struct route *route = route_of(scan, row__number(row, 0));

		if (!route)
			continue;
		route->calls = row__number(row, 1);
		add_total(route->api, route->calls, row__number(row, 2));
		add_total(route->detail, route->calls, row__number(row, 2));
	}
}

static struct call_groups *gather(struct job *job, void (*read)(struct scan *))
{
	struct call_groups *groups = g_new(struct call_groups, 1);

	*groups = (struct call_groups){ groups__new(), groups__new(), groups__new() };
	FOR_EACH_NODE(node, job) {
		struct scan scan = { node };

		load_routes(&scan, groups);
		read(&scan);
		settle_routes(&scan, groups);
	}
	return groups;
}

const struct call_groups *job__call_groups(struct job *job)
{
	if (!job->call_groups)
		job->call_groups = gather(job, scan_calls);
	return job->call_groups;
}

struct call_groups *call_groups__from_totals(struct job *job)
{
	return gather(job, read_totals);
}

void call_groups__free(struct call_groups *groups)
{
	if (!groups)
		return;
	g_hash_table_unref(groups->apis);
	g_hash_table_unref(groups->kernels);
	g_hash_table_unref(groups->transfers);
	g_free(groups);
}
