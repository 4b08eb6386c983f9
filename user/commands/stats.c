#include "user/commands/command.h"
#include "user/reports/render.h"
#include "user/reports/report.h"

static void list_reports(void)
{
	static const struct column columns[] = {
		{ "Report" }, { "Shows" }, { "Nsight Systems' names", .flags = COLUMN_MINOR }, { 0 }
	};
	AUTO(table) *table = table__new(NULL, NULL, columns);
	g_autoptr(GPtrArray) all = reports__all();

	for (guint i = 0; i < all->len; i++) {
		const struct report *report = all->pdata[i];

		table__text(table, report->name);
		table__text(table, report->title);
		table__text(table, report->nsys_names);
	}
	render__aligned(stdout, table);
}

/* Those that have something to show, and at least the first two. */
static GStrv default_reports(struct job *job)
{
	g_autoptr(GStrvBuilder) names = g_strv_builder_new();

	g_strv_builder_add_many(names, "api_sum", "launch_sum", NULL);
	if (job__has(job, "SELECT 1 FROM gpu_activity"))
		g_strv_builder_add(names, "gpu_kernel_sum");
	if (job__has(job, "SELECT 1 FROM api WHERE kind IN ('copy', 'memset')"))
		g_strv_builder_add(names, "copy_sum");
	if (job__has(job, "SELECT 1 FROM range WHERE kind = 0 AND style <> 2"))
		g_strv_builder_add(names, "range_sum");
	return g_strv_builder_end(names);
}

static int run_stats(char **arguments, GError **error)
{

	AUTO_FILTER struct filter_options filter = { 0 };
	g_auto(GStrv) report_lists = NULL;
	g_autofree char *format_name = NULL;
	gboolean wants_list = false;
	int format = FORMAT_TABLE;
	const GOptionEntry entries[] = {
		{ "report", 'r', 0, OPTION_LIST, &report_lists, "Which reports; --list names them",
		  "REPORT[,REPORT]" },
		{ "format", 'f', 0, OPTION_TEXT, &format_name, "table, csv or json", "FORMAT" },
		{ "list", 0, 0, G_OPTION_ARG_NONE, &wants_list, "List the reports" },
		FILTER_ENTRIES(filter),
		{ 0 },
	};
	g_auto(GStrv) paths = command__parse(&stats_command, entries, arguments, false, error);

	if (!paths || !option__choice("--format", format_name, format_names, &format, error))
		return EXIT_USAGE;
	if (wants_list) {
		list_reports();
		return EXIT_SUCCESS;
	}

	AUTO(job) *job = filter_options__open(&filter, paths, error);

	if (!job)
		return EXIT_FAILURE;

	g_auto(GStrv) names = report_lists ? option__items(report_lists) : default_reports(job);
	g_autoptr(GPtrArray) tables = g_ptr_array_new_with_free_func((GDestroyNotify)table__free);

	for (char **name = names; *name; name++) {
		g_ptr_array_add(tables, reports__run(*name, job, error));
		if (*error)
			return EXIT_FAILURE;
	}
	job__warn(job);
	/* A slow reader of our output must not hold up a recorder that is still writing. */
	g_clear_pointer(&job, job__free);
	render__tables(stdout, tables, format);
	return EXIT_SUCCESS;
}

const struct command stats_command = {
	"stats",
	"Print tables from a trace",
	"[OPTION...] [FILE...]",
	"  gpbpf stats                               the newest trace in this folder\n"
	"  gpbpf stats -r launch_sum -f csv run.db\n"
	"  gpbpf stats -r memory,errors --from 10s traces/\n",
	run_stats,
};
