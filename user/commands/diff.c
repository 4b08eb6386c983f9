#include "user/commands/command.h"
#include "user/reports/comparison.h"
#include "user/reports/render.h"

/* As diff(1) has them. */
enum {
	EXIT_CHANGED = 1,
	EXIT_TROUBLE = 2,
};

static int run_diff(char **arguments, GError **error)
{
	AUTO_FILTER struct filter_options filter = { 0 };
	g_autofree char *format_name = NULL;
	g_autofree char *threshold_text = NULL;
	int format = FORMAT_TABLE;
	double threshold = 10;
	const GOptionEntry entries[] = {
		{ "threshold", 0, 0, OPTION_TEXT, &threshold_text,
		  "Pass over smaller changes (default 10%)", "PERCENT" },
		{ "format", 'f', 0, OPTION_TEXT, &format_name, "table, csv or json", "FORMAT" },
		FILTER_ENTRIES(filter),
		{ 0 },
	};
	g_auto(GStrv) paths = command__parse(&diff_command, entries, arguments, false, error);

	if (!paths || !option__choice("--format", format_name, format_names, &format, error) ||
	    !option__percent("--threshold", threshold_text, &threshold, error) ||
	    (g_strv_length(paths) != 2 &&
	     !fail(error, "diff takes two traces, or two folders of them")))
		return EXIT_TROUBLE;

	AUTO(job) *before = filter_options__open(&filter, (char *[]){ paths[0], NULL }, error);
	AUTO(job) *after =
		before ? filter_options__open(&filter, (char *[]){ paths[1], NULL }, error) : NULL;
	AUTO(table) *table = after ? comparison__run(before, after, threshold) : NULL;

	if (!table || !job__check(before, error) || !job__check(after, error))
		return EXIT_TROUBLE;
	job__warn(before);
	job__warn(after);

	if (!table__rows(table) && format == FORMAT_TABLE)
		printf("Nothing changed by more than %g%%.\n", threshold);
	else
		render__table(&(struct renderer){ stdout, format, 1 }, table, true);
	return table__rows(table) ? EXIT_CHANGED : EXIT_SUCCESS;
}

const struct command diff_command = {
	"diff",
	"Show what changed between two traces; the status is 1 if anything did",
	"[OPTION...] A B",
	"  gpbpf diff before.db after.db\n"
	"  gpbpf diff --threshold 25% -f json main/ branch/\n",
	run_diff,
};
