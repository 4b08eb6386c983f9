#include "user/commands/live_options.h"
#include "user/live/screen.h"

#include <poll.h>

#define DEFAULT_BUDGET "1%"

enum {
	DEFAULT_INTERVAL_MS = 800, /* so that a new process shows within a second */
	MIN_INTERVAL_MS = 100,
	NAME_WAIT_MS = 300,
};

static void print_tables(const struct census *census, const GPtrArray *processes)
{
	AUTO(table) *gpus = views__gpus(census, 0);
	AUTO(table) *table = views__processes(census, processes);

	if (table__rows(gpus)) {
		render__aligned(stdout, gpus);
		putchar('\n');
	}
	if (!processes->len)
		table->note = g_strdup(census->processes->len ? "No process matches the filter."
		                                              : "No process uses CUDA.");
	render__aligned(stdout, table);
}

/* JSON that goes on has a line for each interval. */
static void print_until_done(struct census *census, const struct view_options *view,
                             int64_t interval_ns, bool once, bool as_json, int signals)
{
	census__refresh(census, 0);
	while (!poll(&(struct pollfd){ signals, POLLIN }, 1,
	             (int)MIN(interval_ns / NS_PER_MS, G_MAXINT))) {
		census__refresh(census, NAME_WAIT_MS);

		g_autoptr(GPtrArray) processes = views__choose(census, view);

		live__say_warnings(census);
		if (!as_json)
			print_tables(census, processes);
		else
			(once ? render__json : render__json_line)(stdout,
			                                          views__json(census, processes));
		if (once || fflush(stdout))
			return;
	}
}

static int run_top(char **arguments, GError **error)
{
	static const char *const formats[] = { "table", "json", NULL };
	AUTO_LIVE struct live_options options = { 0 };
	g_autofree char *format = NULL, *interval = NULL, *sort = NULL, *filter = NULL;
	int64_t interval_ns = DEFAULT_INTERVAL_MS * NS_PER_MS;
	struct view_options view = { 0 };
	gboolean once = false;
	int as_json = false;
	/* clang-format off */
	const GOptionEntry entries[] = {
		{ "once", 0, 0, G_OPTION_ARG_NONE, &once, "Print one interval, and exit" },
		{ "format", 'f', 0, OPTION_TEXT, &format, "table, or json with a line for each interval", "FORMAT" },
		{ "interval", 'i', 0, OPTION_TEXT, &interval, "Between refreshes (default 800ms)", "TIME" },
		{ "sort", 0, 0, OPTION_TEXT, &sort,
		  "launches, copies, memory, wait, runnable, blocked, errors or pid", "KEY" },
		{ "filter", 0, 0, OPTION_TEXT, &filter,
		  "Only processes with this in their PID, user, command or owner", "TEXT" },
		LIVE_ENTRIES(options, DEFAULT_BUDGET),
		{ 0 },
	};
	/* clang-format on */
	g_auto(GStrv) rest = command__parse(&top_command, entries, arguments, false, error);

	if (!live_options__check(&options, DEFAULT_BUDGET, rest, error) ||
	    !option__choice("--format", format, formats, &as_json, error) ||
	    !option__choice("--sort", sort, sort_key_names, &view.sort_key, error) ||
	    !option__duration("--interval", interval, &interval_ns, error) ||
	    (interval_ns < MIN_INTERVAL_MS * NS_PER_MS &&
	     !fail(error, "--interval must be at least %dms", MIN_INTERVAL_MS)))
		return EXIT_USAGE;

	AUTO_CLOSE int signals = live__take_over_signals();
	AUTO(census) *census = census__start(&options.pacer, error);

	if (!census)
		return EXIT_FAILURE;
	view.filter = g_steal_pointer(&filter);
	if (once || as_json || !isatty(STDOUT_FILENO) || !isatty(STDIN_FILENO))
		print_until_done(census, &view, interval_ns, once || !as_json, as_json, signals);
	else
		screen__run(census, &view, interval_ns, signals, error);
	g_free(view.filter);
	return *error ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command top_command = {
	"top",
	"Watch every CUDA process on the machine",
	"[OPTION...]",
	"  sudo gpbpf top\n"
	"  sudo gpbpf top --once -f json --filter train.py\n",
	run_top,
};
