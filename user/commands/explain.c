#include "user/commands/command.h"
#include "user/explain/explanation.h"
#include "user/reports/render.h"

static int run_explain(char **arguments, GError **error)
{
	static const char *const formats[] = { "text", "json", NULL };
	AUTO_FILTER struct filter_options filter = { 0 };
	g_autofree char *format_name = NULL;
	int as_json = false;
	const GOptionEntry entries[] = {
		{ "format", 'f', 0, OPTION_TEXT, &format_name, "text or json", "FORMAT" },
		PART_ENTRIES(filter),
		{ 0 },
	};
	g_auto(GStrv) paths = command__parse(&explain_command, entries, arguments, false, error);

	if (!paths || !option__choice("--format", format_name, formats, &as_json, error))
		return EXIT_USAGE;

	AUTO(job) *job = filter_options__open(&filter, paths, error);
	AUTO(explanation) *explanation = job ? explanation__new(job) : NULL;

	if (!job || !job__check(job, error))
		return EXIT_FAILURE;
	job__warn(job);
	if (as_json)
		render__json(stdout, explanation__json(explanation));
	else
		explanation__print(explanation, stdout);
	return EXIT_SUCCESS;
}

const struct command explain_command = {
	"explain",
	"Rank the reasons why the GPU waited",
	"[OPTION...] [FILE...]",
	"  gpbpf explain                      the newest trace in this folder\n"
	"  gpbpf explain -f json traces/      one trace for each node, as one job\n",
	run_explain,
};
