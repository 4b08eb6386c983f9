#include "user/commands/command.h"

#include <fcntl.h>

static const struct command *const commands[] = { &record_command,  &stats_command,
	                                          &explain_command, &diff_command,
	                                          &export_command,  &top_command,
	                                          &serve_command,   &status_command };

static void print_usage(FILE *out)
{
	fputs("Usage: gpbpf COMMAND [OPTION...]\n\n"
	      "Shows what CUDA programs ask of the GPU, and why the GPU waits.\n\nCommands:\n",
	      out);
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
		fprintf(out, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
	fputs("\nStart with sudo gpbpf record -p PID, and then gpbpf explain.\nEach command has "
	      "its own --help.\n",
	      out);
}

static int dispatch(char **arguments, GError **error)
{
	const char *word = arguments[0];
	bool wants_help = !strcmp(word, "help") || !strcmp(word, "--help") || !strcmp(word, "-h");

	if (wants_help && !arguments[1]) {
		print_usage(stdout);
		return EXIT_SUCCESS;
	}
	if (!strcmp(word, "--version") || !strcmp(word, "-V") || !strcmp(word, "version")) {
		puts("gpbpf " GPBPF_VERSION);
		return EXIT_SUCCESS;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
		if (!strcmp(arguments[wants_help], commands[i]->name))
			return commands[i]->run(
				wants_help ? (char *[]){ arguments[1], "--help", NULL } : arguments,
				error);
	fail(error, "there is no command '%s': gpbpf --help lists them", arguments[wants_help]);
	return EXIT_USAGE;
}

/* Else a file that we open could become standard error. The traced command finds them closed. */
static void occupy_standard_descriptors(void)
{
	AUTO_CLOSE int fd = -1;

	while ((fd = open("/dev/null", O_RDWR | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO)
		;
}

int main(int count, char **arguments)
{
	g_autoptr(GError) error = NULL;

	occupy_standard_descriptors();
	if (count < 2) {
		print_usage(stderr);
		return EXIT_USAGE;
	}

	int status = dispatch(arguments + 1, &error);

	if (!error && (fflush(stdout) || ferror(stdout))) {
		fail_errno(&error, "cannot write the output");
		status = EXIT_FAILURE;
	}
	if (error)
		say("%s", error->message);
	return status;
}
