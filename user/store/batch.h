/* Rows on their way to a trace. */
#pragma once

#include "user/store/rows.h"

#include <sqlite3.h>

struct batch {
	struct batch_rows {
		char *data;
		size_t size, capacity;
	} tables[TABLE_COUNT];
	GStringChunk *texts;
	size_t bytes;
	struct dump *dump; /* to begin after these rows */
};

struct batch *batch__new(void);
void batch__free(struct batch *batch);

/* Copies the row and its strings, which become valid UTF-8. */
void batch__add(struct batch *batch, enum table_id table, const void *row);

/* Prepared statements for one connection. */
struct inserter;

struct inserter *inserter__new(sqlite3 *database);
void inserter__free(struct inserter *inserter);

/* On failure, the connection has the error. */
bool inserter__write(struct inserter *inserter, struct batch *batch);
