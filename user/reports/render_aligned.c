#include "user/base/text.h"
#include "user/reports/render.h"

#include <sys/ioctl.h>

enum {
	GUTTER = 2,
	MIN_WIDTH = 20,
	COMFORTABLE_TEXT_WIDTH = 36, /* minor columns go before text is cut shorter than this */
	MIN_TEXT_WIDTH = 8,
};

struct placed_column {
	unsigned int index;
	const struct column *column;
	char *header;
	int width;
};

int render__width(FILE *out)
{
	struct winsize size;
	gint64 columns;

	if (g_ascii_string_to_signed(g_getenv("COLUMNS") ?: "", 10, MIN_WIDTH, G_MAXINT, &columns,
	                             NULL))
		return (int)columns;
	return !ioctl(fileno(out), TIOCGWINSZ, &size) && size.ws_col >= MIN_WIDTH ? size.ws_col
	                                                                          : G_MAXINT;
}

static char *render_value(const struct column *column, const struct cell *cell)
{
	switch (column->kind) {
	case COLUMN_TEXT:
		return text__printable(cell->text);
	case COLUMN_ID:
		return g_strdup_printf("%" PRId64, cell->number);
	case COLUMN_COUNT:
		return text__count(cell->number);
	case COLUMN_DURATION:
		return text__duration(cell->number);
	case COLUMN_CHANGE:
		return g_strdup_printf("%+.0f%%", cell->real);
	case COLUMN_PERCENT:
		return g_strdup_printf("%.1f%%", cell->real);
	case COLUMN_REAL:
		return g_strdup_printf("%.2f", cell->real);
	default:
		return text__bytes(cell->number);
	}
}

char *render__cell(const struct column *column, const struct cell *cell)
{
	if (!cell->is_set)
		return g_strdup("-");

	g_autofree char *value = render_value(column, cell);

	return cell->is_estimate ? g_strconcat("~", value, NULL) : g_steal_pointer(&value);
}

static void placed_column__clear(void *placed)
{
	g_free(((struct placed_column *)placed)->header);
}

char *render__header(const struct column *column)
{
	const char *unit = column->kind >= COLUMN_DURATION && column->kind <= COLUMN_PERCENT
	                           ? strstr(column->header, " (")
	                           : NULL;

	return g_strndup(column->header,
	                 unit ? (size_t)(unit - column->header) : strlen(column->header));
}

static void measure(const struct table *table, unsigned int index, GArray *layout)
{
	const struct column *column = table__column(table, index);
	struct placed_column placed = { index, column, render__header(column) };

	placed.width = text__width(placed.header);
	for (unsigned int row = 0; row < table__rows(table); row++) {
		g_autofree char *text = render__cell(column, table__cell(table, row, index));

		placed.width = MAX(placed.width, text__width(text));
	}
	g_array_append_val(layout, placed);
}

static int width_within(const struct placed_column *placed, int text_limit)
{
	bool can_be_cut =
		placed->column->kind == COLUMN_TEXT && !(placed->column->flags & COLUMN_WHOLE);

	return can_be_cut ? MIN(placed->width, text_limit) : placed->width;
}

static int64_t total_width(const GArray *layout, int text_limit)
{
	int64_t total = -GUTTER;

	FOR_EACH_ITEM(struct placed_column, placed, layout)
		total += GUTTER + width_within(placed, text_limit);
	return total;
}

static void fit(GArray *layout, int width, int least_text_width)
{
	int text_limit = width;

	for (guint i = layout->len; i-- && total_width(layout, least_text_width) > width;)
		if (g_array_index(layout, struct placed_column, i).column->flags & COLUMN_MINOR)
			g_array_remove_index(layout, i);
	while (text_limit > MIN_TEXT_WIDTH && total_width(layout, text_limit) > width)
		text_limit--;
	FOR_EACH_ITEM(struct placed_column, placed, layout)
		placed->width = width_within(placed, text_limit);
}

static void append_field(GString *line, const struct placed_column *placed, const char *text,
                         bool is_last)
{
	g_autofree char *fitted = text__fit(text, placed->width);
	int padding = placed->width - text__width(fitted);

	if (placed->column->kind == COLUMN_TEXT)
		g_string_append_printf(line, "%s%*s", fitted, is_last ? 0 : padding, "");
	else
		g_string_append_printf(line, "%*s%s", padding, "", fitted);
	g_string_append_printf(line, "%*s", is_last ? 0 : GUTTER, "");
}

GPtrArray *render__lines(const struct table *table, int width)
{
	GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GArray) layout = ARRAY_OF(struct placed_column);
	g_autoptr(GString) line = g_string_new(NULL);

	g_array_set_clear_func(layout, placed_column__clear);
	for (unsigned int i = 0; i < table->columns->len; i++)
		if (!table__hides_column(table, i))
			measure(table, i, layout);
	fit(layout, width, table->least_text_width ?: COMFORTABLE_TEXT_WIDTH);
	for (int64_t row = -1; row < table__rows(table); row++) {
		g_string_truncate(line, 0);
		for (guint i = 0; i < layout->len; i++) {
			const struct placed_column *placed =
				&g_array_index(layout, struct placed_column, i);
			g_autofree char *text =
				row < 0 ? g_strdup(placed->header)
					: render__cell(placed->column,
			                               table__cell(table, row, placed->index));

			append_field(line, placed, text, i + 1 == layout->len);
		}
		g_ptr_array_add(lines, g_strdup(line->str));
	}
	return lines;
}

static void print_rows(FILE *out, const struct table *table)
{
	g_autoptr(GPtrArray) lines = render__lines(table, render__width(out));

	for (guint i = 0; i < lines->len; i++)
		fprintf(out, "%s\n", (char *)lines->pdata[i]);
}

void render__aligned(FILE *out, const struct table *table)
{
	g_autofree char *note = table->note ? text__printable(table->note) : NULL;

	if (table->title)
		fprintf(out, "%s\n", table->title);
	if (table__rows(table))
		print_rows(out, table);
	else if (!note)
		fputs("(none)\n", out);
	if (note)
		fprintf(out, "%s\n", note);
}
