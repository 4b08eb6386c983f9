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

/* Tables wait until the trace is closed, so that a slow reader holds up no recorder, if they can.
 */
struct printer {
	struct renderer renderer;
	GPtrArray *waiting;
};

static void print_waiting(struct printer *printer)
{
	for (guint i = 0; i < printer->waiting->len; i++)
		render__table(&printer->renderer, printer->waiting->pdata[i], true);
	g_ptr_array_set_size(printer->waiting, 0);
}

static void print_part(void *context, const struct table *part)
{
	struct printer *printer = context;

	print_waiting(printer);
	render__table(&printer->renderer, part, false);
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
	struct printer printer = { { stdout, format, g_strv_length(names) }, tables };

	for (char **name = *names ? names : (char *[]){ "", NULL }; *name; name++) {
		struct table *table = reports__run(
			*name, job, &(struct part_taker){ print_part, &printer }, error);

		if (!table)
			return EXIT_FAILURE;
		g_ptr_array_add(tables, table);
	}
	job__warn(job);
	g_clear_pointer(&job, job__free);
	print_waiting(&printer);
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
