/* Nsight Systems' SQLite export, written by SQLite itself. */
#include "user/exports/export.h"

#include "user/reports/progress.h"

EMBED(nsys_schema, "user/exports/nsys_schema.sql");
EMBED(nsys_rows, "user/exports/nsys_rows.sql");
extern const char nsys_schema[], nsys_rows[];

static bool execute(const char *path, const char *sql, GError **error)
{
	sqlite3 *database = NULL;
	bool is_done = (!sqlite3_open_v2(path, &database, SQLITE_OPEN_READWRITE, NULL) &&
	                !sqlite3_exec(database, "PRAGMA synchronous = OFF", NULL, NULL, NULL) &&
	                !sqlite3_exec(database, sql, NULL, NULL, NULL)) ||
	               fail(error, "cannot write the export: %s", sqlite3_errmsg(database));

	sqlite3_close(database);
	return is_done;
}

/* Readers take a table's presence to mean that it has rows. */
static void list_empty_tables(struct trace *trace, GString *drops)
{
	g_string_truncate(drops, 0);
	FOR_EACH_ROW(row, trace,
	             "SELECT name FROM nsys.sqlite_schema WHERE type = 'table' AND name <> "
	             "'StringIds'") {
		g_autofree char *any = g_strconcat("SELECT 1 FROM nsys.", row__text(row, 0), NULL);

		if (trace__value(trace, any) == NONE)
			g_string_append_printf(drops, "DROP TABLE %s;", row__text(row, 0));
	}
}

static bool tick(void *progress, const int64_t *arguments)
{
	progress__step(progress);
	return true;
}

bool export_nsys(const struct export_request *request, GError **error)
{
	g_auto(GStrv) statements = g_strsplit(nsys_rows, ";\n", -1);
	g_autoptr(GString) drops = g_string_new(NULL);
	g_autofree char *setup =
		g_strdup_printf("%s INSERT INTO TARGET_INFO_SESSION_START_TIME VALUES (%" PRId64
	                        ");INSERT INTO META_DATA_EXPORT VALUES ('EXPORT_PRODUCT_NAME', "
	                        "'gpbpf'), ('EXPORT_PRODUCT_VERSION', '" GPBPF_VERSION "')",
	                        nsys_schema, request->job->start_wall_ns);
	int64_t number = 0;

	if (!request->path)
		return fail(error, "a database cannot go to standard output: give -o a file");
	if (!execute(request->path, setup, error))
		return false;
	FOR_EACH_NODE(node, request->job) {
		struct progress progress = progress__begin(
			"calls", trace__value(node->trace, "SELECT max(id) FROM call"));

		trace__define_test(node->trace, "tick", 0, tick, &progress);
		trace__bind(node->trace, "node", number++);
		trace__bind(node->trace, "filtered", node->is_filtered);
		trace__begin_copy(node->trace, request->path);
		for (char **statement = statements; **statement; statement++)
			trace__value(node->trace, *statement);
		progress__end();
		list_empty_tables(node->trace, drops);
		if (!trace__end_copy(node->trace, error))
			return false;
	}
	return execute(request->path, drops->str, error);
}
