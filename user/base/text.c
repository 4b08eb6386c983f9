#include "user/base/text.h"

#include <math.h>

struct unit {
	const char *name;
	double size;
};

static const struct unit time_units[] = {
	{ "ns", 1 },     { "us", 1e3 },    { "µs", 1e3 },   { "ms", 1e6 },
	{ "sec", 1e9 },  { "s", 1e9 },     { "min", 6e10 }, { "m", 6e10 },
	{ "h", 3.6e12 }, { "d", 8.64e13 }, { "", 1e9 },
};

static bool is_obeyed(gunichar character)
{
	GUnicodeType type = g_unichar_type(character);

	/* Format characters include those that reverse the direction of text. */
	return type == G_UNICODE_CONTROL || type == G_UNICODE_FORMAT ||
	       type == G_UNICODE_LINE_SEPARATOR || type == G_UNICODE_PARAGRAPH_SEPARATOR;
}

char *text__printable(const char *text)
{
	g_autofree char *valid = g_utf8_make_valid(text, -1);
	GString *printable = g_string_sized_new(strlen(valid));

	for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
		gunichar character = g_utf8_get_char(at);

		if (!is_obeyed(character))
			g_string_append_unichar(printable, character);
		else
			g_string_append_printf(printable, character < 0x100 ? "\\x%02x" : "\\u%04x",
			                       character);
	}
	return g_string_free(printable, false);
}

static int columns_of(const char *at)
{
	gunichar character = g_utf8_get_char(at);

	return g_unichar_iszerowidth(character) ? 0 : 1 + g_unichar_iswide(character);
}

int text__width(const char *printable)
{
	int width = 0;

	for (const char *at = printable; *at; at = g_utf8_next_char(at))
		width += columns_of(at);
	return width;
}

char *text__fit(const char *printable, int width)
{
	const char *end = printable;

	if (text__width(printable) <= width)
		return g_strdup(printable);
	for (int used = 0; *end && used + columns_of(end) < width; end = g_utf8_next_char(end))
		used += columns_of(end);
	return g_strdup_printf("%.*s…", (int)(end - printable), printable);
}

char *text__count(int64_t count)
{
	GString *text = g_string_new(NULL);

	g_string_printf(text, "%" PRId64, count);
	for (gssize at = (gssize)text->len - 3; at > (count < 0); at -= 3)
		g_string_insert_c(text, at, ',');
	return g_string_free(text, false);
}

/* Three significant digits. */
static char *scaled(double value, const char *unit)
{
	int decimals = fabs(value) < 9.995 ? 2 : fabs(value) < 99.95;

	return g_strdup_printf("%.*f %s", decimals, value, unit);
}

char *text__duration(int64_t ns)
{
	double size = fabs((double)ns);

	if (size < 1e3)
		return g_strdup_printf("%" PRId64 " ns", ns);
	if (size < 999.5e3)
		return scaled((double)ns / 1e3, "µs");
	if (size < 999.5e6)
		return scaled((double)ns / 1e6, "ms");
	return scaled((double)ns / 1e9, "s");
}

char *text__wall_time(int64_t wall_ns, const char *format)
{
	g_autoptr(GDateTime) second = g_date_time_new_from_unix_local(wall_ns / NS_PER_S);
	g_autoptr(GDateTime) moment =
		second ? g_date_time_add(second, wall_ns % NS_PER_S / NS_PER_US) : NULL;

	return moment ? g_date_time_format(moment, format) : NULL;
}

char *text__bytes(int64_t bytes)
{
	static const char *const units[] = { "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	double value = (double)bytes / 1024;
	size_t unit = 0;

	if (fabs(value) < 1)
		return g_strdup_printf("%" PRId64 " B", bytes);
	for (; fabs(value) >= 1024; unit++)
		value /= 1024;
	return scaled(value, units[unit]);
}

char *text__shell_word(const char *word)
{
	static const char plain[] = G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "%+,-./:=@_";

	return *word && !word[strspn(word, plain)] ? g_strdup(word) : g_shell_quote(word);
}

/* Reads a plain decimal number and the spaces around it. */
static bool read_number(const char **at, double *number)
{
	*at += strspn(*at, " \t");

	g_autofree char *digits = g_strndup(*at, strspn(*at, G_CSET_DIGITS "."));
	char *end;

	*number = g_ascii_strtod(digits, &end);
	*at += strlen(digits);
	*at += strspn(*at, " \t");
	return end != digits && !*end;
}

static bool to_integer(double value, int64_t *integer)
{
	if (value >= 0x1p62)
		return false;
	*integer = llround(value);
	return true;
}

bool text__parse_duration(const char *text, int64_t *ns, GError **error)
{
	const char *at = text;
	double total = 0, number;

	while (read_number(&at, &number)) {
		const struct unit *unit = time_units;

		while (g_ascii_strncasecmp(at, unit->name, strlen(unit->name)) != 0)
			unit++;
		if (!*unit->name && (*at || total > 0))
			break;
		total += number * unit->size;
		at += strlen(unit->name);
		at += strspn(at, " \t");
		if (!*at && to_integer(total, ns))
			return true;
	}
	return fail(error, "'%s' is not a duration; write one like 500ms, 10s or 2m", text);
}

bool text__parse_size(const char *text, int64_t *bytes, GError **error)
{
	static const char prefixes[] = "KMGT";
	const char *at = text;
	double number;

	if (read_number(&at, &number)) {
		const char *prefix = *at ? strchr(prefixes, g_ascii_toupper(*at)) : NULL;

		if (prefix) {
			number = ldexp(number, 10 * (int)(prefix - prefixes + 1));
			at += 1 + (g_ascii_tolower(at[1]) == 'i');
		}
		at += g_ascii_tolower(*at) == 'b';
		if (!at[strspn(at, " \t")] && to_integer(number, bytes))
			return true;
	}
	return fail(error, "'%s' is not a size; write one like 500M or 20G", text);
}
