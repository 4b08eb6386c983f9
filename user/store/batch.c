#include "user/store/batch.h"

enum {
	ROWS_PER_STATEMENT = 100
};

union cell {
	int64_t number;
	const char *text;
};

struct inserter {
	sqlite3 *database;
	sqlite3_stmt *one[TABLE_COUNT];
	sqlite3_stmt *many[TABLE_COUNT];
	int64_t highest_call;
};

struct batch *batch__new(void)
{
	struct batch *batch = g_new0(struct batch, 1);

	batch->texts = g_string_chunk_new(4096);
	return batch;
}

void batch__free(struct batch *batch)
{
	if (!batch)
		return;
	for (int table = 0; table < TABLE_COUNT; table++)
		g_free(batch->tables[table].data);
	g_string_chunk_free(batch->texts);
	g_free(batch);
}

static void keep_text(struct batch *batch, union cell *cell)
{
	if (!cell->text)
		return;

	g_autofree char *valid = g_utf8_make_valid(cell->text, -1);

	cell->text = g_string_chunk_insert(batch->texts, valid);
	batch->bytes += strlen(valid);
}

void batch__add(struct batch *batch, enum table_id table, const void *row)
{
	const struct table_definition *definition = &table_definitions[table];
	struct batch_rows *rows = &batch->tables[table];

	if (rows->size + definition->row_size > rows->capacity) {
		rows->capacity = MAX(2 * rows->capacity, 4096);
		rows->data = g_realloc(rows->data, rows->capacity);
	}

	union cell *cells = memcpy(rows->data + rows->size, row, definition->row_size);

	rows->size += definition->row_size;
	batch->bytes += definition->row_size;
	for (int i = 0; definition->columns[i]; i++)
		if (definition->columns[i] == 't')
			keep_text(batch, &cells[i]);
}

struct inserter *inserter__new(sqlite3 *database)
{
	struct inserter *inserter = g_new0(struct inserter, 1);

	inserter->database = database;
	return inserter;
}

void inserter__free(struct inserter *inserter)
{
	if (!inserter)
		return;
	for (int table = 0; table < TABLE_COUNT; table++) {
		sqlite3_finalize(inserter->one[table]);
		sqlite3_finalize(inserter->many[table]);
	}
	g_free(inserter);
}

static sqlite3_stmt *prepare(sqlite3 *database, const struct table_definition *definition, int rows)
{
	g_autoptr(GString) sql = g_string_new(definition->statement);
	sqlite3_stmt *statement = NULL;

	for (int row = 0; definition->is_insertion && row < rows; row++) {
		g_string_append(sql, row ? ",(?" : "(?");
		for (int i = 1; definition->columns[i]; i++)
			g_string_append(sql, ",?");
		g_string_append_c(sql, ')');
	}
	sqlite3_prepare_v3(database, sql->str, -1, SQLITE_PREPARE_PERSISTENT, &statement, NULL);
	return statement;
}

static bool run(sqlite3_stmt *statement, const char *columns, const union cell *cell, int rows)
{
	int parameter = 1;

	for (int row = 0; row < rows; row++) {
		for (const char *column = columns; *column; column++, cell++, parameter++) {
			if (*column == 't')
				sqlite3_bind_text(statement, parameter, cell->text, -1,
				                  SQLITE_STATIC);
			else if (cell->number == NONE)
				sqlite3_bind_null(statement, parameter);
			else
				sqlite3_bind_int64(statement, parameter, cell->number);
		}
	}
	sqlite3_step(statement);
	return sqlite3_reset(statement) == SQLITE_OK;
}

static bool write_table(struct inserter *inserter, enum table_id table,
                        const struct batch_rows *rows)
{
	const struct table_definition *definition = &table_definitions[table];

	for (size_t done = 0; done < rows->size;) {
		bool many = definition->is_insertion &&
		            rows->size - done >= ROWS_PER_STATEMENT * definition->row_size;
		int count = many ? ROWS_PER_STATEMENT : 1;
		sqlite3_stmt **statement = many ? &inserter->many[table] : &inserter->one[table];

		if (!*statement)
			*statement = prepare(inserter->database, definition, count);
		if (!*statement ||
		    !run(*statement, definition->columns, (const void *)(rows->data + done), count))
			return false;
		done += count * definition->row_size;
	}
	return true;
}

/* SQLite searches for a row's id unless it may choose that itself, and it chooses the next. */
static void leave_out_next_ids(struct inserter *inserter, struct batch_rows *calls)
{
	bool is_highest_in_table = false; /* an amendment may have deleted it */

	for (size_t at = 0; at < calls->size; at += sizeof(struct call_row)) {
		struct call_row *call = (void *)(calls->data + at);
		bool is_next = is_highest_in_table && call->id == inserter->highest_call + 1;

		is_highest_in_table |= call->id > inserter->highest_call;
		inserter->highest_call = MAX(inserter->highest_call, call->id);
		if (is_next)
			call->id = NONE;
	}
}

bool inserter__write(struct inserter *inserter, struct batch *batch)
{
	leave_out_next_ids(inserter, &batch->tables[TABLE_CALL]);
	for (int table = 0; table < TABLE_COUNT; table++)
		if (!write_table(inserter, table, &batch->tables[table]))
			return false;
	return true;
}
