#include "user/exports/markup.h"

#include "user/base/text.h"

char *markup__text(const char *text, int width)
{
	/* Combining characters take no column, so bytes need a limit too. */
	g_autofree char *start = g_strndup(text, strnlen(text, 4UL * width + 4));
	g_autofree char *printable = text__printable(start);
	g_autofree char *fitted = text__fit(printable, width);
	g_autoptr(GString) allowed = g_string_new(fitted);

	/* XML has no way to write these two. */
	g_string_replace(allowed, "\xef\xbf\xbe", "\ufffd", 0);
	g_string_replace(allowed, "\xef\xbf\xbf", "\ufffd", 0);
	return g_markup_escape_text(allowed->str, -1);
}

void markup__append(GString *out, const char *text, int width)
{
	g_autofree char *escaped = markup__text(text, width);

	g_string_append(out, escaped);
}
