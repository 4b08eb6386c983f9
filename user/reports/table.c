#include "user/reports/table.h"

#include <math.h>

struct table *table__new(const char *name, const char *title, const struct column *columns)
{
	struct table *table = g_new(struct table, 1);

	*table = (struct table){ name,
		                 title,
		                 NULL,
		                 ARRAY_OF(struct column),
		                 ARRAY_OF(struct cell),
		                 g_string_chunk_new(4096) };
	for (; columns->header; columns++)
		g_array_append_vals(table->columns, columns, 1);
	return table;
}

void table__free(struct table *table)
{
	if (!table)
		return;
	g_array_unref(table->columns);
	g_array_unref(table->cells);
	g_string_chunk_free(table->texts);
	g_free(table->note);
	g_free(table);
}

void table__text(struct table *table, const char *text)
{
	struct cell cell = { text != NULL,
		             .text = text ? g_string_chunk_insert_const(table->texts, text)
		                          : NULL };

	g_array_append_val(table->cells, cell);
}

void table__number(struct table *table, int64_t number)
{
	g_array_append_vals(table->cells, &(struct cell){ number != NONE, .number = number }, 1);
}

void table__real(struct table *table, double real)
{
	g_array_append_vals(table->cells, &(struct cell){ isfinite(real), .real = real }, 1);
}

void table__share(struct table *table, int64_t part, int64_t whole)
{
	table__real(table, part == NONE || whole <= 0 ? NAN : 100.0 * (double)part / (double)whole);
}

unsigned int table__rows(const struct table *table)
{
	return table->cells->len / table->columns->len;
}

struct cell *table__cell(const struct table *table, unsigned int row, unsigned int column)
{
	return &g_array_index(table->cells, struct cell,
	                      (size_t)row * table->columns->len + column);
}

struct order {
	unsigned int column;
	bool is_real;
	bool descending;
};

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct order *order = context;
	const struct cell *a = (const struct cell *)left + order->column,
			  *b = (const struct cell *)right + order->column;

	if (!a->is_set || !b->is_set)
		return b->is_set - a->is_set;

	int sign = order->is_real ? (a->real > b->real) - (a->real < b->real)
	                          : (a->number > b->number) - (a->number < b->number);

	return order->descending ? -sign : sign;
}

void table__sort(struct table *table, unsigned int column, bool descending)
{
	struct order order = { column, column__is_real(table__column(table, column)), descending };

	g_qsort_with_data(table->cells->data, (int)table__rows(table),
	                  table->columns->len * sizeof(struct cell), compare_rows, &order);
}

void table__keep_rows(struct table *table, unsigned int count)
{
	g_array_set_size(table->cells, MIN(count, table__rows(table)) * table->columns->len);
}

void table__drop_column(struct table *table, unsigned int column)
{
	struct cell *cells = (struct cell *)(void *)table->cells->data;
	guint kept = 0;

	for (guint i = 0; i < table->cells->len; i++)
		if (i % table->columns->len != column)
			cells[kept++] = cells[i];
	g_array_set_size(table->cells, kept);
	g_array_remove_index(table->columns, column);
}

bool table__hides_column(const struct table *table, unsigned int column)
{
	const struct column *about = table__column(table, column);

	for (unsigned int row = 0; about->flags & COLUMN_IF_ANY && row < table__rows(table); row++)
		if (table__cell(table, row, column)->is_set &&
		    (about->kind == COLUMN_ID || table__cell(table, row, column)->number))
			return false;
	return about->flags & COLUMN_IF_ANY;
}

void table__mark_estimate(struct table *table, bool is_estimate)
{
	g_array_index(table->cells, struct cell, table->cells->len - 1).is_estimate = is_estimate;
}

void table__rate(struct table *table, double rate, bool is_estimate)
{
	table__number(table, isnan(rate) ? NONE : llround(rate));
	table__mark_estimate(table, is_estimate);
}
