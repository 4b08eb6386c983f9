/* Rows and columns, which every report returns and one renderer prints. */
#pragma once

#include "user/base/base.h"

enum column_kind {
	COLUMN_TEXT,
	COLUMN_ID,
	COLUMN_COUNT,
	COLUMN_DURATION,
	COLUMN_BYTES,
	COLUMN_MEGABYTES, /* bytes, which CSV and JSON give in millions */
	COLUMN_CHANGE,    /* a percentage with its sign */
	COLUMN_PERCENT,
	COLUMN_REAL,
};

enum column_flag {
	COLUMN_MINOR = 1 << 0,    /* the first to go on a narrow terminal */
	COLUMN_IF_ANY = 1 << 1,   /* a terminal shows it only if some value is not 0 or empty */
	COLUMN_NOT_NSYS = 1 << 2, /* Nsight Systems' form of the report lacks it */
	COLUMN_WHOLE = 1 << 3,    /* text that is never cut */
};

struct column {
	const char *header; /* with its unit, as in "Total Time (ns)" */
	enum column_kind kind;
	unsigned int flags;
};

/* Text, an integer or a real number, by the column's kind. */
struct cell {
	bool is_set;
	bool is_estimate; /* people see a ~ before it */
	union {
		const char *text;
		int64_t number;
		double real;
	};
};

struct table {
	const char *name;
	const char *title;
	char *note; /* for people, after the rows */

	GArray *columns;
	GArray *cells;
	GStringChunk *texts;
	int least_text_width; /* to which text is cut before a minor column goes; 0 for the usual */
};

/* `columns` ends with a NULL header. */
struct table *table__new(const char *name, const char *title, const struct column *columns);
void table__free(struct table *table);
DEFINE_AUTO(table)

/* Each fills the next cell. NULL, NONE and NaN leave it empty. */
void table__text(struct table *table, const char *text);
void table__number(struct table *table, int64_t number);
void table__real(struct table *table, double real);
void table__share(struct table *table, int64_t part, int64_t whole);
void table__rate(struct table *table, double rate, bool is_estimate); /* rounded */

/* Of the cell that was filled last. */
void table__mark_estimate(struct table *table, bool is_estimate);

unsigned int table__rows(const struct table *table);
struct cell *table__cell(const struct table *table, unsigned int row, unsigned int column);

/* By a column of numbers; rows that tie keep their order. */
void table__sort(struct table *table, unsigned int column, bool descending);

void table__keep_rows(struct table *table, unsigned int count);
void table__drop_column(struct table *table, unsigned int column);
/* From people, as COLUMN_IF_ANY says. */
bool table__hides_column(const struct table *table, unsigned int column);

static inline const struct column *table__column(const struct table *table, unsigned int column)
{
	return &g_array_index(table->columns, struct column, column);
}

static inline bool column__is_real(const struct column *column)
{
	return column->kind >= COLUMN_CHANGE;
}
