#include "user/reports/render.h"

#include "user/base/text.h"

#include <math.h>

#define JSON_FLAGS (JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15))

const char *const format_names[] = { "table", "csv", "json", NULL };
static const double BYTES_PER_MB = 1e6;

/* A spreadsheet would run a cell that starts like a formula. */
static void print_csv_text(FILE *out, const char *text)
{
	const char *end = text;

	while (g_ascii_isalnum(*end) || *end == '_')
		end++;
	if (!*end) {
		fputs(text, out);
		return;
	}

	g_autofree char *printable = text__printable(text);
	g_autoptr(GString) field = g_string_new(printable);
	char first = printable[strspn(printable, " ")];

	if (first && strchr("=+-@", first))
		g_string_prepend_c(field, '\'');
	g_string_replace(field, "\"", "\"\"", 0);
	fprintf(out, strpbrk(field->str, "\",;") ? "\"%s\"" : "%s", field->str);
}

static void print_csv_cell(FILE *out, const struct column *column, const struct cell *cell)
{
	if (!cell->is_set)
		return;
	if (column->kind == COLUMN_TEXT)
		print_csv_text(out, cell->text);
	else if (column->kind == COLUMN_MEGABYTES)
		fprintf(out, "%.6f", (double)cell->number / BYTES_PER_MB);
	else if (column__is_real(column))
		fprintf(out, "%.2f", cell->real);
	else
		fprintf(out, "%" PRId64, cell->number);
}

static void print_csv(FILE *out, const struct table *table, bool is_first_part)
{
	unsigned int columns = table->columns->len;

	for (unsigned int i = 0; i < columns && is_first_part; i++) {
		print_csv_text(out, table__column(table, i)->header);
		fputc(i + 1 < columns ? ',' : '\n', out);
	}
	for (unsigned int row = 0; row < table__rows(table); row++) {
		for (unsigned int i = 0; i < columns; i++) {
			print_csv_cell(out, table__column(table, i), table__cell(table, row, i));
			fputc(i + 1 < columns ? ',' : '\n', out);
		}
	}
}

json_t *render__json_text(const char *text)
{
	g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;

	return valid ? json_string(valid) : json_null();
}

json_t *render__json_number(int64_t number)
{
	return number == NONE ? json_null() : json_integer(number);
}

static json_t *json_of_cell(const struct column *column, const struct cell *cell)
{
	if (!cell->is_set)
		return json_null();
	if (column->kind == COLUMN_TEXT)
		return render__json_text(cell->text);
	if (column->kind == COLUMN_MEGABYTES)
		return json_real((double)cell->number / BYTES_PER_MB);
	return column__is_real(column) ? json_real(round(cell->real * 100) / 100)
	                               : json_integer(cell->number);
}

json_t *render__json_row(const struct table *table, unsigned int row)
{
	json_t *object = json_object();

	for (unsigned int i = 0; i < table->columns->len; i++)
		json_object_set_new(
			object, table__column(table, i)->header,
			json_of_cell(table__column(table, i), table__cell(table, row, i)));
	return object;
}

void render__json(FILE *out, json_t *value)
{
	json_dumpf(value, out, JSON_FLAGS | JSON_INDENT(2));
	fputc('\n', out);
	json_decref(value);
}

void render__json_line(FILE *out, json_t *value)
{
	json_dumpf(value, out, JSON_FLAGS);
	fputc('\n', out);
	json_decref(value);
}

/* Row by row, since a table can be far larger as a tree of objects. */
static void print_json(FILE *out, const struct table *table, bool is_first_part, bool is_last_part)
{
	fputs(is_first_part ? "[" : "", out);
	for (unsigned int row = 0; row < table__rows(table); row++) {
		json_t *object = render__json_row(table, row);
		char line[1024];
		size_t length = json_dumpb(object, line, sizeof(line), JSON_FLAGS);

		fputs(row || !is_first_part ? ",\n  " : "\n  ", out);
		/* Jansson writes to a file a token at a time. */
		if (length <= sizeof(line))
			fwrite(line, 1, length, out);
		else
			json_dumpf(object, out, JSON_FLAGS);
		json_decref(object);
	}
	fputs(is_last_part ? "\n]" : "", out);
}

void render__table(struct renderer *renderer, const struct table *table, bool is_last_part)
{
	FILE *out = renderer->out;
	enum format format = renderer->format;
	bool is_object = format == FORMAT_JSON && renderer->tables != 1;
	bool is_first_part = !renderer->is_within_table;

	if (is_first_part && is_object)
		fprintf(out, "%s\"%s\": ", renderer->finished_tables ? ",\n" : "{", table->name);
	else if (is_first_part ? renderer->finished_tables : format == FORMAT_TABLE)
		fputc('\n', out);
	if (format == FORMAT_TABLE)
		render__aligned(out, table);
	else if (format == FORMAT_CSV)
		print_csv(out, table, is_first_part);
	else
		print_json(out, table, is_first_part, is_last_part);
	if (format != FORMAT_TABLE && table->note)
		say("%s", table->note);
	renderer->is_within_table = !is_last_part;
	renderer->finished_tables += is_last_part;
	if (format == FORMAT_JSON && renderer->finished_tables == renderer->tables)
		fputs(is_object ? "}\n" : "\n", out);
}
