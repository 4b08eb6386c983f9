#include "user/store/trace.h"

#include <fcntl.h>

enum {
	HEADER_BYTES = 100,
	APPLICATION_ID_OFFSET = 68,
	LOCK_WAIT_MS = 30000,
	MAX_SCAN_COLUMNS = 16,
};

struct binding {
	int64_t number;
	char *text;
};

struct trace {
	char *path;
	sqlite3 *database;
	GHashTable *bindings;
	GStringChunk *texts;
	char *failure;
	row_visitor *visit;
	void *visit_context;
};

static bool check_header(const char *path, GError **error)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	uint32_t header[HEADER_BYTES / sizeof(uint32_t)] = { 0 };

	if (fd < 0)
		return fail_errno(error, "cannot read %s", path);
	if (!pread(fd, header, sizeof(header), 0))
		return fail(error, "%s is empty: nothing was recorded into it", path);
	if (GUINT32_FROM_BE(header[APPLICATION_ID_OFFSET / sizeof(uint32_t)]) !=
	    TRACE_APPLICATION_ID)
		return fail(error, "%s is not a gpbpf trace", path);
	return true;
}

bool trace__is_one(const char *path)
{
	return check_header(path, NULL);
}

static void note_failure(struct trace *trace)
{
	if (!trace->failure)
		trace->failure = g_strdup(sqlite3_errmsg(trace->database));
}

bool trace__check(const struct trace *trace, GError **error)
{
	return !trace->failure ||
	       fail(error, "cannot read %s, which may be truncated or damaged: %s", trace->path,
	            trace->failure);
}

static int64_t number_of(sqlite3_value *value)
{
	int64_t number = sqlite3_value_int64(value);

	return !number && sqlite3_value_type(value) == SQLITE_NULL ? NONE : number;
}

static void visit_row(sqlite3_context *context, int count, sqlite3_value **arguments)
{
	struct trace *trace = sqlite3_user_data(context);
	int64_t values[MAX_SCAN_COLUMNS];

	for (int i = 0; i < MIN(count, MAX_SCAN_COLUMNS); i++)
		values[i] = number_of(arguments[i]);
	trace->visit(trace->visit_context, values);
}

struct test {
	row_test *run;
	void *context;
};

static void run_test(sqlite3_context *context, int count, sqlite3_value **arguments)
{
	const struct test *test = sqlite3_user_data(context);
	int64_t values[MAX_SCAN_COLUMNS];

	for (int i = 0; i < MIN(count, MAX_SCAN_COLUMNS); i++)
		values[i] = number_of(arguments[i]);
	sqlite3_result_int(context, test->run(test->context, values));
}

void trace__define_test(struct trace *trace, const char *name, int arguments, row_test *test,
                        void *context)
{
	sqlite3_create_function_v2(trace->database, name, arguments,
	                           SQLITE_UTF8 | SQLITE_DIRECTONLY,
	                           g_memdup2(&(struct test){ test, context }, sizeof(struct test)),
	                           run_test, NULL, NULL, g_free);
}

static void end_visits(sqlite3_context *context)
{
	sqlite3_result_null(context);
}

static void binding__free(struct binding *binding)
{
	g_free(binding->text);
	g_free(binding);
}

/*
 * Write access, where we have it, lets SQLite undo the half commit of a recorder that was killed.
 * One transaction gives all queries the same picture of a trace that is still being written.
 */
static void connect_to(struct trace *trace)
{
	g_autofree char *absolute = g_canonicalize_filename(trace->path, NULL);

	if (sqlite3_open_v2(absolute, &trace->database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
	                    NULL) ||
	    sqlite3_busy_timeout(trace->database, LOCK_WAIT_MS) ||
	    sqlite3_db_config(trace->database, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL) ||
	    sqlite3_create_function(trace->database, "visit", -1, SQLITE_UTF8 | SQLITE_DIRECTONLY,
	                            trace, NULL, visit_row, end_visits) ||
	    sqlite3_exec(trace->database, "PRAGMA query_only = ON; BEGIN", NULL, NULL, NULL))
		note_failure(trace);
}

struct trace *trace__open(const char *path, GError **error)
{
	if (!check_header(path, error))
		return NULL;

	AUTO(trace) *trace = g_new0(struct trace, 1);

	trace->path = g_strdup(path);
	trace->texts = g_string_chunk_new(256);
	trace->bindings =
		g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)binding__free);
	connect_to(trace);

	int64_t version = trace__value(trace, "PRAGMA user_version");

	if (version > TRACE_FORMAT_VERSION) {
		fail(error,
		     "%s is from a newer gpbpf (format %" PRId64
		     ", this one reads %d): upgrade gpbpf",
		     path, version, TRACE_FORMAT_VERSION);
		return NULL;
	}
	trace__number(trace, "complete");
	return trace__check(trace, error) ? g_steal_pointer(&trace) : NULL;
}

void trace__free(struct trace *trace)
{
	if (!trace)
		return;
	sqlite3_close(trace->database);
	g_hash_table_unref(trace->bindings);
	g_string_chunk_free(trace->texts);
	g_free(trace->failure);
	g_free(trace->path);
	g_free(trace);
}

const char *trace__path(const struct trace *trace)
{
	return trace->path;
}

static void set_binding(struct trace *trace, const char *name, struct binding binding)
{
	g_hash_table_insert(trace->bindings, (void *)name, g_memdup2(&binding, sizeof(binding)));
}

void trace__bind(struct trace *trace, const char *name, int64_t value)
{
	set_binding(trace, name, (struct binding){ .number = value });
}

void trace__bind_text(struct trace *trace, const char *name, const char *value)
{
	set_binding(trace, name, (struct binding){ .number = NONE, .text = g_strdup(value) });
}

struct row trace__query(struct trace *trace, const char *sql)
{
	struct row row = { .trace = trace };

	if (!trace->failure && sqlite3_prepare_v2(trace->database, sql, -1, &row.statement, NULL))
		note_failure(trace);
	for (int i = 1; i <= sqlite3_bind_parameter_count(row.statement); i++) {
		const char *name = sqlite3_bind_parameter_name(row.statement, i);
		const struct binding *binding = g_hash_table_lookup(trace->bindings, name + 1);

		if (binding && binding->text)
			sqlite3_bind_text(row.statement, i, binding->text, -1, SQLITE_TRANSIENT);
		else if (binding && binding->number != NONE)
			sqlite3_bind_int64(row.statement, i, binding->number);
	}
	return row;
}

bool row__next(struct row *row)
{
	int status = row->statement ? sqlite3_step(row->statement) : SQLITE_DONE;

	if (status != SQLITE_ROW && status != SQLITE_DONE)
		note_failure(row->trace);
	return status == SQLITE_ROW;
}

void row__restart(struct row *row, int64_t parameter)
{
	sqlite3_reset(row->statement);
	sqlite3_bind_int64(row->statement, 1, parameter);
}

void row__close(struct row *row)
{
	sqlite3_finalize(g_steal_pointer(&row->statement));
}

int64_t row__number(const struct row *row, int column)
{
	return number_of(sqlite3_column_value(row->statement, column));
}

const char *row__text(const struct row *row, int column)
{
	return (const char *)sqlite3_column_text(row->statement, column);
}

int64_t trace__value(struct trace *trace, const char *sql)
{
	FOR_EACH_ROW(row, trace, sql)
		return row__number(row, 0);
	return NONE;
}

int64_t trace__number(struct trace *trace, const char *key)
{
	trace__bind_text(trace, "key", key);
	return trace__value(trace, "SELECT value FROM meta WHERE key = :key");
}

const char *trace__text(struct trace *trace, const char *key)
{
	trace__bind_text(trace, "key", key);
	FOR_EACH_ROW(row, trace, "SELECT value FROM meta WHERE key = :key AND value NOT NULL")
		return g_string_chunk_insert_const(trace->texts, row__text(row, 0));
	return NULL;
}

void trace__scan(struct trace *trace, const char *sql, row_visitor *visit, void *context)
{
	/* A visitor may begin a scan of its own. */
	row_visitor *outer = trace->visit;
	void *outer_context = trace->visit_context;

	trace->visit = visit;
	trace->visit_context = context;
	trace__value(trace, sql);
	trace->visit = outer;
	trace->visit_context = outer_context;
}

void trace__begin_copy(struct trace *trace, const char *path)
{
	trace__bind_text(trace, "path", path);
	trace__value(trace, "COMMIT");
	trace__value(trace, "PRAGMA query_only = OFF");
	trace__value(trace, "ATTACH :path AS nsys");
	trace__value(trace, "PRAGMA nsys.synchronous = OFF");
	trace__value(trace, "PRAGMA nsys.journal_mode = MEMORY");
	trace__value(trace, "BEGIN");
}

bool trace__end_copy(struct trace *trace, GError **error)
{
	trace__value(trace, "COMMIT");
	trace__value(trace, "DETACH nsys");
	return !trace->failure || fail(error, "cannot export %s: %s", trace->path, trace->failure);
}
