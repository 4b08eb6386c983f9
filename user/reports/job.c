#include "user/reports/job.h"

#include "user/base/text.h"
#include "user/reports/call_groups.h"

#include <sys/stat.h>

static void node__free(struct node *node)
{
	node__forget_stacks(node);
	trace__free(node->trace);
	g_hash_table_unref(node->excluded);
	g_clear_pointer(&node->ranges, g_hash_table_unref);
	g_free(node);
}

static int compare_paths(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

static GPtrArray *list_traces(const char *folder)
{
	g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
	GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);

	for (const char *name; listing && (name = g_dir_read_name(listing));) {
		g_autofree char *path =
			strcmp(folder, ".") ? g_build_filename(folder, name, NULL) : g_strdup(name);

		/* One that we may not read is listed too, so that the error names it. */
		if (g_file_test(path, G_FILE_TEST_IS_REGULAR) &&
		    (trace__is_one(path) || (g_str_has_suffix(name, ".db") && access(path, R_OK))))
			g_ptr_array_add(paths, g_steal_pointer(&path));
	}
	g_ptr_array_sort(paths, compare_paths);
	return paths;
}

static int64_t modified_ns(const char *path)
{
	struct stat status;

	return stat(path, &status) ? 0 : status.st_mtim.tv_sec * NS_PER_S + status.st_mtim.tv_nsec;
}

static bool is_open_already(const struct job *job, const char *path)
{
	struct stat wanted, open;

	FOR_EACH_NODE(node, job)
		if (!stat(path, &wanted) && !stat(trace__path(node->trace), &open) &&
		    wanted.st_dev == open.st_dev && wanted.st_ino == open.st_ino)
			return true;
	return false;
}

static bool add_node(struct job *job, const char *path, GError **error)
{
	if (is_open_already(job, path))
		return true;

	struct trace *trace = trace__open(path, error);

	if (!trace)
		return false;

	struct node node = {
		.trace = trace,
		.host = trace__text(trace, "host") ?: "",
		.start_ns = MAX(trace__number(trace, "start_ns"), 0),
		.end_ns = trace__number(trace, "end_ns"),
		.excluded = integer_map_new(NULL),
	};

	if (node.end_ns == NONE)
		node.end_ns = trace__number(trace, "written_until_ns");
	node.end_ns = MAX(node.end_ns, node.start_ns);
	g_ptr_array_add(job->nodes, g_memdup2(&node, sizeof(node)));
	return true;
}

static bool add_newest(struct job *job, GError **error)
{
	g_autoptr(GPtrArray) paths = list_traces(".");
	const char *newest = NULL;

	for (guint i = 0; i < paths->len; i++)
		if (!newest || modified_ns(paths->pdata[i]) >= modified_ns(newest))
			newest = paths->pdata[i];
	if (!newest)
		return fail(error, "there is no trace in this folder: name one, or make one with "
		                   "gpbpf record");
	return add_node(job, newest, error);
}

static bool add_path(struct job *job, const char *path, GError **error)
{
	if (!g_file_test(path, G_FILE_TEST_IS_DIR))
		return add_node(job, path, error);

	g_autoptr(GPtrArray) paths = list_traces(path);

	for (guint i = 0; i < paths->len; i++)
		if (!add_node(job, paths->pdata[i], error))
			return false;
	return paths->len || fail(error, "there is no trace in %s", path);
}

static int64_t start_wall_of(const struct node *node)
{
	return MAX(trace__number(node->trace, "start_wall_ns"), 0);
}

static bool exclude_other_processes(struct node *node, const GArray *pids)
{
	bool found = false;

	FOR_EACH_ROW(row, node->trace, "SELECT id, pid FROM process") {
		bool is_named = false;

		FOR_EACH_ITEM(pid_t, pid, pids)
			is_named |= *pid == row__number(row, 1);
		if (!is_named)
			g_hash_table_add(node->excluded, KEY(row__number(row, 0)));
		found |= is_named;
	}
	return found;
}

/* A range covers its whole process, since a framework does the range's work in other threads. */
static bool load_ranges(struct node *node, const char *name)
{
	node->ranges = integer_map_new(g_array_unref);
	trace__bind_text(node->trace, "range", name);
	FOR_EACH_ROW(row, node->trace,
	             "SELECT process, start_ns, coalesce(end_ns, :to) FROM range"
	             " JOIN thread ON thread.id = thread JOIN label ON label.id = range.name"
	             " WHERE kind = 0 AND text = :range AND start_ns NOT NULL ORDER BY 1, 2") {
		GArray *stretches = g_hash_table_lookup(node->ranges, KEY(row__number(row, 0)));
		struct stretch next = { row__number(row, 1), row__number(row, 2) };

		if (!stretches)
			g_hash_table_insert(node->ranges, KEY(row__number(row, 0)),
			                    stretches = ARRAY_OF(struct stretch));

		struct stretch *last = stretches->len ? &g_array_index(stretches, struct stretch,
		                                                       stretches->len - 1)
		                                      : NULL;

		if (last && next.start_ns <= last->end_ns)
			last->end_ns = MAX(last->end_ns, next.end_ns);
		else
			g_array_append_val(stretches, next);
	}
	return g_hash_table_size(node->ranges);
}

static bool is_within(const GArray *stretches, int64_t time_ns)
{
	guint low = 0, high = stretches ? stretches->len : 0;

	while (low < high) {
		guint middle = low + (high - low) / 2;
		const struct stretch *stretch = &g_array_index(stretches, struct stretch, middle);

		if (time_ns < stretch->start_ns)
			high = middle;
		else if (time_ns > stretch->end_ns)
			low = middle + 1;
		else
			return true;
	}
	return false;
}

bool node__selects(const struct node *node, int64_t process, int64_t time_ns)
{
	if (!node->is_filtered)
		return true;
	if (g_hash_table_contains(node->excluded, KEY(process)))
		return false;
	return time_ns == NONE ||
	       (time_ns >= node->from_ns && time_ns < node->to_ns &&
	        (!node->ranges ||
	         is_within(g_hash_table_lookup(node->ranges, KEY(process)), time_ns)));
}

void node__narrow(struct node *node, int64_t from_ns, int64_t to_ns)
{
	node->from_ns = MAX(node->from_ns, from_ns);
	node->to_ns = MIN(node->to_ns, to_ns);
	node->is_filtered = true;
	trace__bind(node->trace, "from", node__since_ns(node));
	trace__bind(node->trace, "to", node__until_ns(node));
}

static bool answer_selected(void *node, const int64_t *arguments)
{
	return node__selects(node, arguments[0], arguments[1]);
}

static bool apply_filter(struct job *job, const struct job_filter *filter, GError **error)
{
	bool has_pid = false, has_range = false;

	FOR_EACH_NODE(node, job) {
		node->shift_ns = start_wall_of(node) - job->start_wall_ns - node->start_ns;
		node->to_ns = INT64_MAX;
		node__narrow(node, filter->from_ns ? filter->from_ns - node->shift_ns : 0,
		             filter->to_ns ? filter->to_ns - node->shift_ns : INT64_MAX);
		node->is_filtered =
			filter->from_ns || filter->to_ns || filter->pids || filter->range;
		trace__bind(node->trace, "shift", node->shift_ns);
		trace__define_test(node->trace, "selected", 2, answer_selected, node);
		has_pid |= !filter->pids || exclude_other_processes(node, filter->pids);
		has_range |= !filter->range || load_ranges(node, filter->range);
	}
	if (!job__check(job, error))
		return false;
	if (!has_pid)
		return fail(error,
		            "the trace has no such process: gpbpf stats -r processes lists them");
	return has_range ||
	       fail(error, "the trace has no NVTX range '%s': gpbpf stats -r nvtx_sum lists them",
	            filter->range);
}

struct job *job__open(char *const *paths, const struct job_filter *filter, GError **error)
{
	AUTO(job) *job = g_new(struct job, 1);

	*job = (struct job){ g_ptr_array_new_with_free_func((GDestroyNotify)node__free),
		             INT64_MAX };
	if (!*paths && !add_newest(job, error))
		return NULL;
	for (; *paths; paths++)
		if (!add_path(job, *paths, error))
			return NULL;
	FOR_EACH_NODE(node, job)
		job->start_wall_ns = MIN(job->start_wall_ns, start_wall_of(node));
	return apply_filter(job, filter ?: &(struct job_filter){ 0 }, error) ? g_steal_pointer(&job)
	                                                                     : NULL;
}

void job__free(struct job *job)
{
	if (!job)
		return;
	call_groups__free(job->call_groups);
	g_ptr_array_unref(job->nodes);
	g_free(job);
}

bool job__check(const struct job *job, GError **error)
{
	FOR_EACH_NODE(node, job)
		if (!trace__check(node->trace, error))
			return false;
	return true;
}

void job__warn(const struct job *job)
{
	FOR_EACH_NODE(node, job) {
		const char *path = trace__path(node->trace);
		int64_t lost = trace__value(
			node->trace, "SELECT sum(count) FROM diagnostic WHERE code = 'lost_calls'");
		g_autofree char *count = text__count(MAX(lost, 0));

		if (trace__number(node->trace, "complete") != true)
			say("%s is incomplete: it is still being written, or its recorder was "
			    "killed",
			    path);
		if (lost > 0)
			say("%s lacks %s lost calls; see gpbpf stats -r diagnostics", path, count);
		if (trace__value(node->trace, "SELECT 1 FROM diagnostic WHERE code = 'gap'") !=
		    NONE)
			say("%s has gaps in which calls were not seen; see gpbpf stats -r "
			    "diagnostics",
			    path);
	}
}

bool job__has(const struct job *job, const char *sql)
{
	FOR_EACH_NODE(node, job)
		FOR_EACH_ROW(row, node->trace, sql)
			return true;
	return false;
}
