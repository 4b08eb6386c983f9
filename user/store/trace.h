/*
 * Reads one trace. The first failure sticks: later queries give no rows, and trace__check() reports
 * it, so that readers need not test each step.
 */
#pragma once

#include "user/store/rows.h"

#include <sqlite3.h>

struct trace;

struct trace *trace__open(const char *path, GError **error);
void trace__free(struct trace *trace);
DEFINE_AUTO(trace)

/* Looks only at the file's header. */
bool trace__is_one(const char *path);

const char *trace__path(const struct trace *trace);
bool trace__check(const struct trace *trace, GError **error);

/* Values from `meta`: NONE or NULL if absent. The text lasts as long as the trace. */
int64_t trace__number(struct trace *trace, const char *key);
const char *trace__text(struct trace *trace, const char *key);

/* The first column of the first row, or NONE. */
int64_t trace__value(struct trace *trace, const char *sql);

/* Gives `:name` this value in all later queries. `name` must outlive the trace. */
void trace__bind(struct trace *trace, const char *name, int64_t value);
void trace__bind_text(struct trace *trace, const char *name, const char *value);

/* Defines an SQL function from integers to true or false. */
typedef bool row_test(void *context, const int64_t *arguments);
void trace__define_test(struct trace *trace, const char *name, int arguments, row_test *test,
                        void *context);

struct row {
	struct trace *trace;
	sqlite3_stmt *statement;
};

struct row trace__query(struct trace *trace, const char *sql);
bool row__next(struct row *row);
void row__close(struct row *row);
/* Begins again, with a new value for the query's first parameter. */
void row__restart(struct row *row, int64_t parameter);

#define FOR_EACH_ROW(name, trace, sql)                                                             \
	for (struct row name##_cursor                                                              \
	     __attribute__((cleanup(row__close))) = trace__query(trace, sql),                      \
	     *name = &name##_cursor;                                                               \
	     row__next(name);)

/* NONE for NULL. */
int64_t row__number(const struct row *row, int column);

/* Valid until the next row. */
const char *row__text(const struct row *row, int column);

/*
 * The fast way through many rows of integers: `sql` selects `visit(a, b, ...)`, and `visit` is
 * given the values of each row.
 */
typedef void row_visitor(void *context, const int64_t *values);
void trace__scan(struct trace *trace, const char *sql, row_visitor *visit, void *context);

/* Between these, queries may write to the database at `path`, which they call `nsys`. */
void trace__begin_copy(struct trace *trace, const char *path);
bool trace__end_copy(struct trace *trace, GError **error);
