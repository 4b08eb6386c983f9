/* Prints tables. Text from traced programs stays text in each format. */
#pragma once

#include "user/reports/table.h"

#include <jansson.h>

enum format {
	FORMAT_TABLE,
	FORMAT_CSV,
	FORMAT_JSON,
};

extern const char *const format_names[];

/* Set the first three. In JSON one table is an array of rows, and several are an object of those.
 */
struct renderer {
	FILE *out;
	enum format format;
	unsigned int tables;
	unsigned int finished_tables;
	bool is_within_table;
};

/* A table, or one part of it after another. */
void render__table(struct renderer *renderer, const struct table *table, bool is_last_part);

/* For people: human units, and no wider than the terminal. */
void render__aligned(FILE *out, const struct table *table);

/* The same rows, after a line of headers. */
GPtrArray *render__lines(const struct table *table, int width);

/* As people see them. The caller frees these. */
char *render__header(const struct column *column);
char *render__cell(const struct column *column, const struct cell *cell);

/* INT_MAX unless it is a terminal or COLUMNS is set. */
int render__width(FILE *out);

json_t *render__json_text(const char *text);
json_t *render__json_number(int64_t number);
json_t *render__json_row(const struct table *table, unsigned int row);

/* These take the reference. */
void render__json(FILE *out, json_t *value);
void render__json_line(FILE *out, json_t *value);
