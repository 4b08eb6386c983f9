/*
 * The input is a command, and edits to the cells of a good trace. Damaged pages would only test
 * SQLite; what we must withstand is a valid file with values that no recording gives.
 */
#include "tests/fuzz/fuzz.h"
#include "user/commands/command.h"
#include "user/reports/report.h"

#include <fcntl.h>
#include <glib/gstdio.h>

EMBED(good_trace, "tests/traces/format-1.sql");
extern const char good_trace[];

struct edit {
	uint16_t column;
	uint8_t row; /* 0 is all */
	uint8_t how;
	int32_t number;
};

static void apply(sqlite3 *database, const GPtrArray *columns, const struct edit *edit)
{
	static const char *const values[] = { "%d",
		                              "NULL",
		                              "-1",
		                              "0",
		                              "9223372036854775807",
		                              "-9223372036854775807",
		                              "'text'",
		                              "x'ff1b00'",
		                              "1e300",
		                              "'[%d]'",
		                              "%d << 32" };
	g_auto(GStrv) place = g_strsplit(columns->pdata[edit->column % columns->len], " ", 2);
	g_autofree char *value =
		g_strdup_printf(values[edit->how % G_N_ELEMENTS(values)], edit->number);
	g_autofree char *sql = g_strdup_printf("UPDATE %1$s SET %2$s = %3$s WHERE %4$d = 0 OR %2$s "
	                                       "IS (SELECT %2$s FROM %1$s LIMIT 1 OFFSET %4$d - 1)",
	                                       place[0], place[1], value, edit->row % 16);

	sqlite3_exec(database, sql, NULL, NULL, NULL);
}

static int add_column(void *columns, int count, char **values, char **names)
{
	g_ptr_array_add(columns, g_strdup(*values));
	return 0;
}

static void write_trace(const char *path, const uint8_t *bytes, size_t size)
{
	g_autoptr(GPtrArray) columns = g_ptr_array_new_with_free_func(g_free);
	sqlite3 *database;

	sqlite3_open(path, &database);
	sqlite3_exec(database, "PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF", NULL, NULL,
	             NULL);
	g_assert_cmpint(sqlite3_exec(database, good_trace, NULL, NULL, NULL), ==, SQLITE_OK);
	sqlite3_exec(database,
	             "SELECT t.name || ' ' || c.name FROM sqlite_schema t, "
	             "pragma_table_info(t.name) c WHERE t.type = 'table'",
	             add_column, columns, NULL);
	for (struct edit edit; size;) {
		take_bytes(&edit, sizeof(edit), &bytes, &size);
		apply(database, columns, &edit);
	}
	sqlite3_close(database);
}

static bool run(const uint8_t *bytes, size_t size)
{
	static const struct {
		const struct command *command;
		const char *line;
	} uses[] = {
		{ &explain_command, "explain t.db" },
		{ &stats_command, "stats t.db" },
		{ &diff_command, "diff t.db t.db" },
		{ &export_command, "export -f perfetto -o out t.db" },
		{ &export_command, "export -f html -o out t.db" },
		{ &export_command, "export -f pprof -o out t.db" },
		{ &export_command, "export -f nsys -o out t.db" },
	};
	g_autofree char *folder = g_dir_make_tmp("gpbpf-fuzz-XXXXXX", NULL);
	AUTO_CLOSE int home = open(".", O_PATH), output = dup(STDOUT_FILENO),
		       nowhere = open("/dev/null", O_WRONLY);
	g_autoptr(GError) error = NULL;
	uint8_t choice;

	take_bytes(&choice, sizeof(choice), &bytes, &size);
	choice %= G_N_ELEMENTS(uses);
	g_assert_false(chdir(folder));
	write_trace("t.db", bytes, size);

	g_autoptr(GString) line = g_string_new(uses[choice].line);
	g_autoptr(GPtrArray) reports = reports__all();

	for (guint i = 0; i < reports->len && uses[choice].command == &stats_command; i++)
		g_string_append_printf(line, " -r %s",
		                       ((const struct report *)reports->pdata[i])->name);

	g_auto(GStrv) arguments = g_strsplit(line->str, " ", -1);

	fflush(stdout);
	dup2(nowhere, STDOUT_FILENO);
	uses[choice].command->run(arguments, &error);
	fflush(stdout);
	dup2(output, STDOUT_FILENO);
	g_unlink("t.db");
	g_unlink("out");
	g_assert_false(fchdir(home) || g_rmdir(folder));
	return !error;
}

static GBytes *seed(void)
{
	static const uint8_t harmless[1 + 2 * sizeof(struct edit)] = { [3] = 15, [11] = 15 };

	return g_bytes_new_static(harmless, sizeof(harmless));
}

const struct fuzz_target trace_reader = { "trace_reader", seed, run, 100 };
