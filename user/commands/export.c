#include "user/exports/export.h"
#include "user/commands/command.h"
#include "user/store/output.h"

enum {
	BUFFER_BYTES = 1 << 20
};

static const char *const names[] = { "perfetto", "html", "flamegraph", "folded",
	                             "pprof",    "nsys", NULL };
static const struct {
	exporter *run;
	const char *suffixes;
	bool draws_stacks, is_binary;
} formats[] = {
	{ export_perfetto, ".pftrace .perfetto-trace", .is_binary = true },
	{ export_html, ".html .htm" },
	{ export_flame_graph, ".svg", true },
	{ export_folded, ".folded", true },
	{ export_pprof, ".pprof .pb", true, true },
	{ export_nsys, ".sqlite", .is_binary = true },
};

static bool choose_format(const char *name, const char *path, int *format, GError **error)
{
	for (int i = 0; !name && names[i]; i++) {
		g_auto(GStrv) suffixes = g_strsplit(formats[i].suffixes, " ", -1);

		if (g_strv_contains((const char *const *)suffixes, strrchr(path, '.') ?: ""))
			name = names[i];
	}
	return name ? option__choice("--format", name, names, format, error)
	            : fail(error, "say which format with -f: perfetto, html, flamegraph, folded, "
	                          "pprof or nsys");
}

static bool write_file(struct export_request *request, exporter *run, const char *name,
                       GError **error)
{
	static char buffer[BUFFER_BYTES];
	AUTO(invoker) *invoker = invoker__new();
	AUTO(output) *output =
		trace__is_one(name) ? NULL : output__reserve(invoker, name, true, error);

	if (!output)
		return !*error &&
		       fail(error, "%s is a trace, and would be lost: give -o another name", name);
	request->path = output__draft(output);
	invoker__enter(invoker);
	request->out = fopen(request->path, "r+e");

	bool is_made = request->out && !setvbuf(request->out, buffer, _IOFBF, sizeof(buffer)) &&
	               run(request, error);
	bool is_written = request->out && !ferror(request->out);

	is_written &= request->out && !fclose(request->out);
	invoker__leave(invoker);
	if (!is_written && !*error)
		return fail_errno(error, "cannot write %s", name);
	return is_made && is_written && job__check(request->job, error) &&
	       output__commit(output, error);
}

static int run_export(char **arguments, GError **error)
{
	AUTO_FILTER struct filter_options filter = { 0 };
	g_autofree char *format_name = NULL;
	g_autofree char *stacks_name = NULL;
	g_autofree char *name = NULL;
	int format = 0, profile = PROFILE_CPU;
	const GOptionEntry entries[] = {
		{ "format", 'f', 0, OPTION_TEXT, &format_name,
		  "perfetto, html, flamegraph, folded, pprof or nsys", "FORMAT" },
		{ "output", 'o', 0, OPTION_TEXT, &name,
		  "The file to write, or - for standard output", "OUT" },
		{ "stacks", 0, 0, OPTION_TEXT, &stacks_name,
		  "For flamegraph, folded and pprof: cpu (default), waits or launches", "KIND" },
		FILTER_ENTRIES(filter),
		{ 0 },
	};
	g_auto(GStrv) paths = command__parse(&export_command, entries, arguments, false, error);

	if (!paths || (!name && !fail(error, "say where to write with -o OUT")) ||
	    !choose_format(format_name, name, &format, error) ||
	    !option__choice("--stacks", stacks_name, profile_kinds, &profile, error))
		return EXIT_USAGE;

	bool is_standard = !strcmp(name, "-") || !strcmp(name, "/dev/stdout");

	if ((stacks_name && !formats[format].draws_stacks &&
	     !fail(error, "--stacks is only for flamegraph, folded and pprof")) ||
	    (is_standard && formats[format].is_binary && isatty(STDOUT_FILENO) &&
	     !fail(error, "%s is not text: give -o a file", names[format])))
		return EXIT_USAGE;

	AUTO(job) *job = filter_options__open(&filter, paths, error);
	struct export_request request = { job, profile, stdout };

	if (!job || !(is_standard ? formats[format].run(&request, error) && job__check(job, error)
	                          : write_file(&request, formats[format].run, name, error)))
		return EXIT_FAILURE;
	job__warn(job);
	if (formats[format].draws_stacks && profile == PROFILE_CPU &&
	    !job__has(job, "SELECT 1 FROM sample"))
		say("the trace has no CPU samples; --stacks waits or --stacks launches may show "
		    "more");
	if (formats[format].run == export_nsys && !job__has(job, "SELECT 1 FROM gpu_activity"))
		say("the export has no kernel table, since the trace has no GPU times: record with "
		    "--gpu-times");
	return EXIT_SUCCESS;
}

const struct command export_command = {
	"export",
	"Write a trace as a picture, or for another tool",
	"-f FORMAT -o OUT [OPTION...] [FILE...]",
	"  gpbpf export -f html -o report.html              findings, timeline and flame graphs\n"
	"  gpbpf export -f perfetto -o run.pftrace traces/  for ui.perfetto.dev\n"
	"  gpbpf export -f flamegraph --stacks waits -o waits.svg\n",
	run_export,
};
