/* What the commands share. Each returns its exit status, and sets `error` if it failed. */
#pragma once

#include "user/reports/job.h"

enum {
	EXIT_USAGE = 2,
};

struct command {
	const char *name;
	const char *summary;
	const char *usage;
	const char *examples;
	int (*run)(char **arguments, GError **error);
};

extern const struct command record_command, stats_command, explain_command, diff_command,
	export_command, top_command, serve_command, status_command;

/* Gives the arguments that are not options. Prints the help and exits if that is asked for. */
GStrv command__parse(const struct command *command, const GOptionEntry *entries, char **arguments,
                     bool stop_at_first_word, GError **error);

/* Each accepts NULL, for an option that was not given, and names the option in its error. */
bool option__duration(const char *option, const char *text, int64_t *ns, GError **error);
bool option__choice(const char *option, const char *text, const char *const *choices, int *index,
                    GError **error);
bool option__percent(const char *option, const char *text, double *percent, GError **error);
bool option__pids(char *const *lists, GArray **pids, GError **error);

/* The items of options that are repeated, or separated by commas or spaces. */
GStrv option__items(char *const *lists);

/* The options that choose a part of a trace. */
struct filter_options {
	char *from, *to, *range;
	GStrv pids;
};

/* clang-format off */
#define PART_ENTRIES(options) \
	{ "from", 0, 0, OPTION_TEXT, &(options).from, "Leave out what is before TIME from the start", "TIME" }, \
	{ "to", 0, 0, OPTION_TEXT, &(options).to, "Leave out what is after TIME from the start", "TIME" }, \
	{ "pid", 'p', 0, OPTION_LIST, &(options).pids, "Only these processes", "PID[,PID]" }
#define FILTER_ENTRIES(options) PART_ENTRIES(options), \
	{ "range", 0, 0, OPTION_TEXT, &(options).range, "Only within NVTX ranges of this name", "NAME" }
/* clang-format on */

/* GLib passes file names on as they are, whatever the locale. */
#define OPTION_TEXT G_OPTION_ARG_FILENAME
#define OPTION_LIST G_OPTION_ARG_FILENAME_ARRAY

struct job *filter_options__open(struct filter_options *options, char *const *paths,
                                 GError **error);
void filter_options__clear(struct filter_options *options);
#define AUTO_FILTER __attribute__((cleanup(filter_options__clear)))
