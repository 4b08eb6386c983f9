#include "user/reports/summary.h"

#include "user/base/text.h"
#include "user/reports/render.h"
#include "user/reports/report.h"

#include <sys/stat.h>

enum {
	TOP_ROWS = 5
};

static void print_top(FILE *out, struct table *table)
{
	unsigned int rows = table__rows(table);

	if (!rows)
		return;
	if (rows > TOP_ROWS)
		table->note = g_strdup_printf("and %u more", rows - TOP_ROWS);
	table__keep_rows(table, TOP_ROWS);
	fputc('\n', out);
	render__aligned(out, table);
}

static void print_query(FILE *out, struct job *job, const char *title, const struct column *columns,
                        const char *sql)
{
	AUTO(table) *table = table__new(NULL, title, columns);

	report__fill_rows(&(struct report){ .columns = columns, .sql = sql }, job, table);
	print_top(out, table);
}

static void print_processes(FILE *out, struct job *job)
{
	static const struct column columns[] = {
		{ "Pid", COLUMN_ID },
		{ "Calls", COLUMN_COUNT },
		{ "Exit", COLUMN_ID },
		{ "Command" },
		{ 0 },
	};

	print_query(out, job, "Processes", columns,
	            "SELECT pid, coalesce(calls, 0), exit_code, substr(coalesce(cmdline, name), 1, "
	            "200) FROM process LEFT JOIN (SELECT process AS id, sum(calls) AS calls FROM "
	            "shape_total  JOIN shape ON shape.id = shape GROUP BY 1) USING (id) ORDER BY 2 "
	            "DESC, id");
}

static void print_groups(FILE *out, GHashTable *groups, bool are_kernels)
{
	const struct column columns[] = {
		{ are_kernels ? "Launches" : "Calls", COLUMN_COUNT },
		{ "Failed", COLUMN_COUNT, COLUMN_IF_ANY },
		{ "Host Time (ns)", COLUMN_DURATION },
		{ "Name" },
		{ 0 },
	};
	AUTO(table) *table = table__new(NULL, are_kernels ? "Top kernels" : "Top calls", columns);
	g_autoptr(GPtrArray) list = groups__list(groups);

	for (guint i = 0; i < list->len; i++) {
		const struct group *group = list->pdata[i];
		g_autofree char *printable = text__printable(group->name);
		g_autofree char *name = text__fit(printable, 200);

		table__number(table, are_kernels ? group__runs(group) : group->calls);
		table__number(table, group->failed);
		table__number(table, group->values.count ? group->values.total : NONE);
		table__text(table, name);
	}
	table__sort(table, are_kernels ? 0 : 2, true);
	print_top(out, table);
}

static void print_errors(FILE *out, struct job *job, bool routine)
{
	static const struct column columns[] = {
		{ "Count", COLUMN_COUNT },
		{ "Call", .flags = COLUMN_WHOLE },
		{ "Error", .flags = COLUMN_WHOLE },
		{ 0 },
	};

	FOR_EACH_NODE(node, job)
		trace__bind(node->trace, "routine", routine);
	print_query(out, job,
	            routine ? "Routine errors, which libraries provoke on purpose" : "Errors",
	            columns,
	            "SELECT sum(calls), folded, printf('%s (%d)', coalesce(failure.name, 'error'), "
	            "result) || iif(routine, '', coalesce(': ' || meaning, '')) FROM shape_total "
	            "JOIN shape ON shape.id = shape JOIN failure USING (api, result) JOIN api ON "
	            "api.id = api WHERE routine = :routine GROUP BY 2, 3 ORDER BY 1 DESC");
}

static void print_diagnostics(FILE *out, struct trace *trace)
{
	const char *separator = "\n";

	FOR_EACH_ROW(row, trace,
	             "SELECT iif(severity = 'warning', 'warning: ', '') || CASE WHEN code = 'gap' "
	             "THEN printf('calls may be missing for %.1f ms in all: ', total(end_ns - "
	             "start_ns) / 1e6) WHEN code IN ('lost_calls', 'paused', 'filtered', "
	             "'no_gpu_record', 'gpu_records_dropped') THEN printf('%,d ', sum(count)) ELSE "
	             "'' END || message FROM diagnostic WHERE severity = 'warning' OR code IN "
	             "('paused', 'filtered') GROUP BY code, message ORDER BY min(id) LIMIT 12") {
		g_autofree char *line = text__printable(row__text(row, 0) ?: "");

		fprintf(out, "%s%s\n", separator, line);
		separator = "";
	}
}

static void print_headline(FILE *out, const struct node *node)
{
	struct stat status = { 0 };

	stat(trace__path(node->trace), &status);

	g_autofree char *path = text__printable(trace__path(node->trace));
	g_autofree char *size = text__bytes(status.st_size);
	g_autofree char *length = text__duration(node->end_ns - node->start_ns);
	g_autofree char *calls = text__count(trace__number(node->trace, "calls"));
	g_autofree char *lost = text__count(trace__value(
		node->trace,
		"SELECT coalesce(sum(count), 0) FROM diagnostic WHERE code = 'lost_calls'"));

	fprintf(out, "gpbpf: wrote %s (%s): %s calls in %s, %s lost\n", path, size, calls, length,
	        lost);
}

bool summary__print(FILE *out, const char *path, GError **error)
{
	AUTO(job) *job = job__open((char *[]){ (char *)path, NULL }, NULL, error);

	if (!job)
		return false;

	struct node *node = job->nodes->pdata[0];
	AUTO(call_groups) *groups = call_groups__from_totals(job);
	g_autofree char *printable = text__printable(path);
	g_autofree char *word = text__shell_word(printable);

	print_headline(out, node);
	print_processes(out, job);
	print_groups(out, groups->kernels, true);
	print_groups(out, groups->apis, false);
	print_errors(out, job, false);
	print_errors(out, job, true);
	print_diagnostics(out, node->trace);
	if (g_hash_table_size(groups->apis))
		fprintf(out, "\nNext: gpbpf explain %s, or gpbpf stats %s\n", word, word);
	return job__check(job, error);
}
