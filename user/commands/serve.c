#include "user/base/signals.h"
#include "user/commands/live_options.h"
#include "user/live/http.h"
#include "user/live/metrics.h"

#define DEFAULT_BUDGET "0.1%"

enum {
	NAME_WAIT_MS = 50,
	CHECK_INTERVAL_MS = 1000,
	UNASKED_REFRESH_S = 60, /* so that nothing piles up while nobody scrapes */
};

static GString *make_page(void *context)
{
	struct census *census = *(struct census **)context;

	census__refresh(census, NAME_WAIT_MS);
	return metrics__render(census);
}

static int run_serve(char **arguments, GError **error)
{
	AUTO_LIVE struct live_options options = { 0 };
	g_autofree char *address = NULL;
	const GOptionEntry entries[] = {
		{ "listen", 0, 0, OPTION_TEXT, &address,
		  "Where (default 127.0.0.1:9472); :PORT is every interface", "HOST:PORT" },
		LIVE_ENTRIES(options, DEFAULT_BUDGET),
		{ 0 },
	};
	g_auto(GStrv) rest = command__parse(&serve_command, entries, arguments, false, error);

	if (!live_options__check(&options, DEFAULT_BUDGET, rest, error))
		return EXIT_USAGE;

	AUTO_CLOSE int signals = live__take_over_signals();
	AUTO(census) *census = NULL;
	AUTO(http) *http = http__listen(address, make_page, &census, error);

	if (!http || !(census = census__start(&options.pacer, error)))
		return EXIT_FAILURE;
	say("serving http://%s/metrics", http__address(http));
	while (!signals__next(signals)) {
		live__say_warnings(census);
		http__work(http, signals, CHECK_INTERVAL_MS);
		if (census__needs_sweep(census) ||
		    now_ns() - census->time_ns > UNASKED_REFRESH_S * NS_PER_S)
			census__refresh(census, 0);
	}
	return EXIT_SUCCESS;
}

const struct command serve_command = {
	"serve",
	"Give Prometheus the totals of every CUDA process, within an overhead budget",
	"[OPTION...]",
	"  sudo gpbpf serve                           at http://127.0.0.1:9472/metrics\n"
	"  sudo gpbpf serve --listen :9472 --budget 0.05%\n",
	run_serve,
};
