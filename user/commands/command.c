#include "user/commands/command.h"

#include "user/base/text.h"

static void print_help(const struct command *command, GOptionContext *context)
{
	g_autofree char *help = g_option_context_get_help(context, true, NULL);

	/* GLib's own first lines would repeat the usage. */
	printf("Usage: gpbpf %s %s\n\n%s.\n\n%sExamples:\n%s", command->name, command->usage,
	       command->summary, strstr(help, "Options:"), command->examples);
}

GStrv command__parse(const struct command *command, const GOptionEntry *entries, char **arguments,
                     bool stop_at_first_word, GError **error)
{
	g_autoptr(GOptionContext) context = g_option_context_new(NULL);
	g_auto(GStrv) rest = g_strdupv(arguments);
	g_autoptr(GError) failure = NULL;
	gboolean wants_help = false;
	const GOptionEntry help[] = {
		{ "help", 'h', 0, G_OPTION_ARG_NONE, &wants_help, "Show this help" }, { 0 }
	};

	g_option_context_set_help_enabled(context, false);
	g_option_context_set_strict_posix(context, stop_at_first_word);
	g_option_context_add_main_entries(context, entries, NULL);
	g_option_context_add_main_entries(context, help, NULL);
	if (!g_option_context_parse_strv(context, &rest, &failure)) {
		fail(error, "%s; see gpbpf %s --help", failure->message, command->name);
		return NULL;
	}
	if (wants_help) {
		print_help(command, context);
		exit(EXIT_SUCCESS);
	}
	return g_strdupv(rest + 1 + !g_strcmp0(rest[1], "--"));
}

bool option__duration(const char *option, const char *text, int64_t *ns, GError **error)
{
	if (!text || text__parse_duration(text, ns, error))
		return true;
	g_prefix_error(error, "%s: ", option);
	return false;
}

bool option__choice(const char *option, const char *text, const char *const *choices, int *index,
                    GError **error)
{
	for (int i = 0; text && choices[i]; i++) {
		if (!g_ascii_strcasecmp(text, choices[i])) {
			*index = i;
			return true;
		}
	}

	g_autofree char *list = g_strjoinv(", ", (char **)choices);

	return !text || fail(error, "%s cannot be '%s': choose from %s", option, text, list);
}

bool option__percent(const char *option, const char *text, double *percent, GError **error)
{
	g_autofree char *word = g_strdelimit(g_strdup(text ?: ""), ",", '.');
	char *rest;
	double number = g_ascii_strtod(word, &rest);

	if (!text)
		return true;
	if (rest == word || !(number >= 0 && number < 1e6) ||
	    (*g_strstrip(rest) && strcmp(rest, "%") != 0))
		return fail(error, "%s cannot be '%s': give a percentage, such as 5%%", option,
		            text);
	*percent = number;
	return true;
}

GStrv option__items(char *const *lists)
{
	g_autoptr(GStrvBuilder) items = g_strv_builder_new();

	for (; lists && *lists; lists++) {
		g_auto(GStrv) words = g_strsplit_set(*lists, ", \t\r\n", -1);

		for (char **word = words; *word; word++)
			if (**word)
				g_strv_builder_add(items, *word);
	}
	return g_strv_builder_end(items);
}

bool option__pids(char *const *lists, GArray **pids, GError **error)
{
	g_auto(GStrv) items = option__items(lists);

	if (!lists)
		return true;
	*pids = ARRAY_OF(pid_t);
	for (char **item = items; *item; item++) {
		gint64 number;

		if (!g_ascii_string_to_signed(*item, 10, 1, G_MAXINT32, &number, NULL))
			return fail(
				error,
				"'%s' is not a process ID: give -p a number, as pgrep prints it",
				*item);
		g_array_append_vals(*pids, &(pid_t){ (pid_t)number }, 1);
	}
	return *items || fail(error, "-p was given no process ID: is the process running?");
}

struct job *filter_options__open(struct filter_options *options, char *const *paths, GError **error)
{
	struct job_filter filter = { .range = options->range };
	g_autoptr(GArray) pids = NULL;

	if (!option__duration("--from", options->from, &filter.from_ns, error) ||
	    !option__duration("--to", options->to, &filter.to_ns, error) ||
	    !option__pids(options->pids, &pids, error))
		return NULL;
	if (options->to && filter.to_ns <= filter.from_ns) {
		fail(error, "--to must be later than --from");
		return NULL;
	}
	filter.pids = pids;
	return job__open(paths, &filter, error);
}

void filter_options__clear(struct filter_options *options)
{
	g_free(options->from);
	g_free(options->to);
	g_free(options->range);
	g_strfreev(options->pids);
}
