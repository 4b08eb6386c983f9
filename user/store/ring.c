#include "user/store/ring.h"

EMBED(prune_script, "user/store/ring_prune.sql");
EMBED(sweep_script, "user/store/ring_sweep.sql");
EMBED(dump_script, "user/store/ring_dump.sql");
extern const char prune_script[], sweep_script[], dump_script[];

enum {
	PRUNE_INTERVAL_MS = 200,
	SWEEP_INTERVAL_S = 5,
};

struct parameter {
	const char *name;
	int64_t value;
};

static bool run_script(sqlite3 *database, const char *script, const struct parameter *parameters)
{
	for (sqlite3_stmt *statement; *script;) {
		if (sqlite3_prepare_v2(database, script, -1, &statement, &script) != SQLITE_OK)
			return false;
		for (const struct parameter *each = parameters; statement && each && each->name;
		     each++)
			if (sqlite3_bind_parameter_index(statement, each->name))
				sqlite3_bind_int64(
					statement,
					sqlite3_bind_parameter_index(statement, each->name),
					each->value);
		if (statement)
			sqlite3_step(statement);
		if (sqlite3_finalize(statement) != SQLITE_OK)
			return false;
	}
	return true;
}

static int64_t value_of(sqlite3 *database, const char *sql)
{
	sqlite3_stmt *statement = NULL;

	sqlite3_prepare_v2(database, sql, -1, &statement, NULL);
	sqlite3_step(statement);

	int64_t value = sqlite3_column_int64(statement, 0);

	sqlite3_finalize(statement);
	return value;
}

/* With no journal, a deletion does not first copy what it frees. */
bool ring__prepare(sqlite3 *database)
{
	return run_script(
		database,
		"PRAGMA journal_mode = OFF; PRAGMA secure_delete = OFF; PRAGMA temp_store = MEMORY;"
		"CREATE TEMP TABLE expiry(time_ns INT, kind TEXT, id INT); CREATE INDEX "
		"expiry_order ON expiry(time_ns);"
		"CREATE TEMP TABLE expired(kind TEXT, id INT)",
		NULL);
}

static int64_t bytes_in_use(sqlite3 *database)
{
	return (value_of(database, "PRAGMA page_count") -
	        value_of(database, "PRAGMA freelist_count")) *
	       value_of(database, "PRAGMA page_size");
}

bool ring__is_overfull(const struct ring *ring, sqlite3 *database)
{
	return bytes_in_use(database) > ring->max_bytes;
}

bool ring__prune(struct ring *ring, sqlite3 *database)
{
	int64_t now = now_ns(), horizon_ns = now - ring->keep_ns;

	if (now - ring->pruned_ns < PRUNE_INTERVAL_MS * NS_PER_MS)
		return true;
	ring->pruned_ns = now;
	for (bool is_overfull = false; ring->kept_since_ns <= now;) {
		ring->kept_since_ns = MAX(ring->kept_since_ns, horizon_ns);
		if (!run_script(database, prune_script,
		                (struct parameter[]){ { ":now", now },
		                                      { ":horizon", ring->kept_since_ns },
		                                      { 0 } }))
			return false;
		if ((is_overfull || now - ring->swept_ns > SWEEP_INTERVAL_S * NS_PER_S) &&
		    value_of(database, "SELECT count(*) FROM expired")) {
			ring->swept_ns = now;
			if (!run_script(database, sweep_script, NULL))
				return false;
		}
		if (!(is_overfull = ring__is_overfull(ring, database)))
			break;
		horizon_ns =
			(value_of(database, "SELECT min(time_ns) FROM expiry WHERE kind = 'call'")
		                 ?: now) +
			1;
	}
	return true;
}

static bool save(struct dump *dump)
{
	struct inserter *inserter = inserter__new(dump->copy);
	char *vacuum = sqlite3_mprintf("COMMIT; VACUUM INTO %Q", output__draft(dump->output));
	const struct parameter parameters[] = {
		{ ":from", dump->from_ns },
		{ ":listed", dump->listed_ns },
		{ ":to", dump->to_ns },
		{ ":last_call", value_of(dump->copy, "SELECT max(rowid) FROM call") },
		{ ":last_state", value_of(dump->copy, "SELECT max(rowid) FROM thread_state") },
		{ 0 },
	};

	batch__add(dump->unfinished, TABLE_META_TEXT,
	           &(struct meta_text_row){ "trigger", dump->trigger });

	bool saved = ring__prepare(dump->copy) && run_script(dump->copy, "BEGIN", NULL) &&
	             inserter__write(inserter, dump->unfinished) &&
	             run_script(dump->copy, dump_script, parameters) &&
	             run_script(dump->copy, sweep_script, NULL) &&
	             run_script(dump->copy, vacuum, NULL);

	if (!saved)
		fail(&dump->error, "cannot write a dump beside %s: %s", output__name(dump->output),
		     sqlite3_errmsg(dump->copy));
	sqlite3_free(vacuum);
	inserter__free(inserter);
	return saved;
}

static void *run_dump(void *argument)
{
	struct dump *dump = argument;

	invoker__enter(dump->invoker);
	if (save(dump))
		output__commit_numbered(dump->output, &dump->error);
	sqlite3_close(g_steal_pointer(&dump->copy));
	dump->is_done = true;
	return NULL;
}

void dump__begin(struct dump *dump, const struct ring *ring, sqlite3 *database)
{
	/* The file that it is saved in is opened in the same way. */
	sqlite3_open_v2(":memory:", &dump->copy, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOFOLLOW,
	                NULL);

	sqlite3_backup *backup =
		database ? sqlite3_backup_init(dump->copy, "main", database, "main") : NULL;
	bool copied = backup && sqlite3_backup_step(backup, -1) == SQLITE_DONE;

	sqlite3_backup_finish(backup);
	if (!copied) {
		fail(&dump->error, "cannot copy the ring: free some memory, or lower --ring-size");
		dump->is_done = true;
		return;
	}
	if (ring->kept_since_ns > dump->from_ns &&
	    ring->kept_since_ns > ring->pruned_ns - ring->keep_ns)
		batch__add(dump->unfinished, TABLE_DIAGNOSTIC,
		           &(struct diagnostic_row){ NONE, "warning", "ring_size", NONE, NONE, NONE,
		                                     NONE,
		                                     "the trace is shorter than --ring because it "
		                                     "reached --ring-size" });
	dump->from_ns = CLAMP(ring->kept_since_ns, dump->from_ns, dump->to_ns);
	dump->thread = g_thread_new("gpbpf-dump", run_dump, dump);
}

void dump__free(struct dump *dump)
{
	if (!dump)
		return;
	if (dump->thread)
		g_thread_join(dump->thread);
	sqlite3_close(dump->copy);
	output__free(dump->output);
	batch__free(dump->unfinished);
	g_clear_error(&dump->error);
	g_free(dump->trigger);
	g_free(dump);
}
