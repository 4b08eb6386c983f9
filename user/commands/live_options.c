#include "user/commands/live_options.h"

#include "user/base/signals.h"
#include "user/capture/cgroup.h"

static const double LEAST_BUDGET_PERCENT = 0.001;

bool live_options__check(struct live_options *options, const char *default_budget, GStrv rest,
                         GError **error)
{
	double percent;

	if (!rest || (*rest && !fail(error, "'%s' is not an option: see --help", *rest)) ||
	    !option__percent("--budget", options->budget ?: default_budget, &percent, error))
		return false;
	if (percent < LEAST_BUDGET_PERCENT || percent > 100)
		return fail(error, "--budget must be from %g%% to 100%%", LEAST_BUDGET_PERCENT);
	options->pacer =
		(struct pacer_options){ { SELECT_ALL }, percent / 100, options->driver_files };
	return !options->cgroup ||
	       cgroup__select(options->cgroup, &options->pacer.selection, error);
}

void live_options__clear(struct live_options *options)
{
	g_free(options->budget);
	g_free(options->cgroup);
	g_strfreev(options->driver_files);
}

int live__take_over_signals(void)
{

	return signals__take_over((const int[]){ SIGINT, SIGTERM, SIGHUP, SIGQUIT, 0 });
}

void live__say_warnings(struct census *census)
{
	for (char *warning; (warning = pacer__take_warning(census->pacer)); g_free(warning))
		say("warning: %s", warning);
}
