#include "user/base/base.h"

#include "user/base/text.h"

static bool progress_is_shown;

void set_failure(GError **error, int code, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *message = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	g_set_error(error, g_quark_from_static_string("gpbpf"), code, "%s%s%s", message,
	            code ? ": " : "", code ? g_strerror(code) : "");
}

void say(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *message = g_strdup_vprintf(format, arguments);
	g_autofree char *printable = text__printable(message);

	va_end(arguments);
	show_progress(NULL);
	fprintf(stderr, "gpbpf: %s\n", printable);
}

void show_progress(const char *line)
{
	/* A background job that writes to its terminal can be stopped for it. */
	if (line ? tcgetpgrp(STDERR_FILENO) != getpgrp() : !progress_is_shown)
		return;
	/* The cursor goes back to the start, so that a traced command's output overwrites it. */
	fprintf(stderr, "\r\033[K%s\r", line ? line : "");
	progress_is_shown = line;
}
