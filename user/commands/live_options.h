/* What `top` and `serve` share of their command lines. */
#pragma once

#include "user/commands/command.h"
#include "user/live/census.h"

struct live_options {
	char *budget, *cgroup;
	GStrv driver_files;
	struct pacer_options pacer;
};

/* clang-format off */
#define LIVE_ENTRIES(options, default_budget) \
	{ "budget", 0, 0, OPTION_TEXT, &(options).budget, \
	  "The most of a process's time that probes may take (default " default_budget ")", "PERCENT" }, \
	{ "cgroup", 0, 0, OPTION_TEXT, &(options).cgroup, "Only the processes in this cgroup", "PATH" }, \
	{ "libcuda", 0, 0, OPTION_LIST, &(options).driver_files, "A driver to probe before it is loaded", "PATH" }
/* clang-format on */

/* `rest` is what command__parse() gave. */
bool live_options__check(struct live_options *options, const char *default_budget, GStrv rest,
                         GError **error);
void live_options__clear(struct live_options *options);
#define AUTO_LIVE __attribute__((cleanup(live_options__clear)))

/* A descriptor that is readable once we should end. Before any thread is started. */
int live__take_over_signals(void);
/* On standard error. */
void live__say_warnings(struct census *census);
