#include "user/capture/notes.h"

static void note__clear(void *note)
{
	g_free(((struct note *)note)->message);
}

GArray *notes__new(void)
{
	GArray *notes = ARRAY_OF(struct note);

	g_array_set_clear_func(notes, note__clear);
	return notes;
}

void notes__add(GArray *notes, struct note note, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	note.message = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	g_array_append_val(notes, note);
}

void notes__add_gap(GArray *notes, pid_t pid, int64_t start_ns, int64_t end_ns, const char *reason)
{
	if (start_ns < end_ns)
		notes__add(notes, (struct note){ NOTE_GAP, "gap", pid, 0, start_ns, end_ns }, "%s",
		           reason);
}
