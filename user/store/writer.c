#include "user/store/writer.h"

#include "user/store/batch.h"

#include <stdatomic.h>
#include <sys/statvfs.h>

enum {
	MAX_QUEUED_BYTES = 8 << 20,
	MAX_UNCOMMITTED_BYTES = 32 << 20, /* of rows; in the page cache they take half as much */
	COMMIT_BYTES = 8 << 20,
	DISK_RESERVE_BYTES = 64 << 20, /* room for all that is queued or in the rings */
	COMMIT_INTERVAL_MS = 400,
	LOCK_RETRY_MS = 20,
	FIRST_COMMIT_WAIT_MS = 2000,
};

struct writer {
	struct batch *filling;
	struct batch *unfinished;
	bool takes_unfinished;
	bool is_ring;
	int64_t last_ids[TABLE_COUNT];
	GAsyncQueue *queue; /* an empty batch ends it */
	GThread *thread;
	atomic_size_t queued_bytes;
	_Atomic enum writer_state state;
	atomic_bool has_committed;

	/* The thread's. */
	const struct invoker *invoker;
	char *path;
	int64_t max_bytes;
	sqlite3 *database;
	struct ring ring;
	size_t uncommitted_bytes;
	int64_t committed_ns;
	GError *error;
};

struct writer *writer__new(void)
{
	struct writer *writer = g_new0(struct writer, 1);

	writer->filling = batch__new();
	writer->queue = g_async_queue_new_full((GDestroyNotify)batch__free);
	writer__set_number(writer, "format_version", TRACE_FORMAT_VERSION);
	writer__set_number(writer, "complete", false);
	return writer;
}

static bool execute(struct writer *writer, const char *sql)
{
	return sqlite3_exec(writer->database, sql, NULL, NULL, NULL) == SQLITE_OK;
}

/*
 * A rollback journal, unlike a write-ahead log, works on network file systems and leaves one file.
 * With no spill, the file is touched only during a commit, so readers are seldom locked out.
 */
static bool create_database(struct writer *writer)
{
	g_autofree char *setup = g_strdup_printf(
		"PRAGMA synchronous = OFF; PRAGMA cache_spill = OFF; PRAGMA temp_store = MEMORY;"
		"BEGIN; PRAGMA application_id = %d; PRAGMA user_version = %d; %s",
		TRACE_APPLICATION_ID, TRACE_FORMAT_VERSION, trace_schema);
	int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_NOFOLLOW;

	return sqlite3_open_v2(writer->path, &writer->database, flags, NULL) == SQLITE_OK &&
	       sqlite3_busy_timeout(writer->database, LOCK_RETRY_MS) == SQLITE_OK &&
	       (!writer->is_ring || ring__prepare(writer->database)) && execute(writer, setup);
}

static void check_room(struct writer *writer)
{
	sqlite3_file *file = NULL;
	sqlite3_int64 size = 0;
	struct statvfs disk;

	sqlite3_file_control(writer->database, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&file);
	file->pMethods->xFileSize(file, &size);
	if (size >= writer->max_bytes)
		writer->state = WRITER_AT_MAX_SIZE;
	else if (!statvfs(writer->path, &disk) &&
	         disk.f_bavail * disk.f_frsize <
	                 MIN(DISK_RESERVE_BYTES, disk.f_blocks * disk.f_frsize / 2))
		writer->state = WRITER_DISK_NEARLY_FULL;
}

/* While someone reads the trace we cannot commit, and go on in memory for as long as we can. */
static bool commit(struct writer *writer, bool is_last)
{
	for (int attempt = 1; !execute(writer, "COMMIT"); attempt++) {
		if (sqlite3_errcode(writer->database) != SQLITE_BUSY)
			return false;
		if (!is_last && writer->uncommitted_bytes < MAX_UNCOMMITTED_BYTES)
			return true;
		if (attempt == 2000 / LOCK_RETRY_MS)
			say("waiting for another program to stop reading %s", writer->path);
	}
	writer->uncommitted_bytes = 0;
	writer->committed_ns = now_ns();
	writer->has_committed = true;
	if (!writer->is_ring)
		check_room(writer);
	return is_last || execute(writer, "BEGIN");
}

static bool commit_is_due(const struct writer *writer)
{
	return writer->uncommitted_bytes >= (size_t)MIN(COMMIT_BYTES, writer->max_bytes / 8) ||
	       (writer->uncommitted_bytes &&
	        now_ns() - writer->committed_ns >= COMMIT_INTERVAL_MS * NS_PER_MS);
}

static bool tend_ring(struct writer *writer, struct dump *dump)
{
	bool is_committed = !dump || execute(writer, "COMMIT");

	if (dump)
		dump__begin(dump, &writer->ring, is_committed ? writer->database : NULL);
	if (!is_committed || (dump && !execute(writer, "BEGIN")) ||
	    !ring__prune(&writer->ring, writer->database))
		return false;
	/* Nothing is left that it could forget. */
	if (writer->ring.kept_since_ns > writer->ring.pruned_ns &&
	    ring__is_overfull(&writer->ring, writer->database))
		writer->state = WRITER_AT_MAX_SIZE;
	return true;
}

static bool write_until_end(struct writer *writer, struct inserter *inserter)
{
	for (;;) {
		struct batch *batch =
			g_async_queue_timeout_pop(writer->queue, COMMIT_INTERVAL_MS * 500UL);
		bool is_last = batch && !batch->bytes && !batch->dump;
		bool written = !batch || inserter__write(inserter, batch);

		if (writer->is_ring)
			written &= tend_ring(writer, batch ? batch->dump : NULL);
		if (batch) {
			writer->uncommitted_bytes += batch->bytes;
			writer->queued_bytes -= batch->bytes;
			batch__free(batch);
		}
		if (!written || ((is_last || commit_is_due(writer)) && !commit(writer, is_last)))
			return false;
		if (is_last)
			return true;
	}
}

static void turn_down_dumps(struct writer *writer)
{
	for (bool is_last = !writer->is_ring; !is_last;) {
		struct batch *batch = g_async_queue_pop(writer->queue);

		is_last = !batch->bytes && !batch->dump;
		if (batch->dump)
			dump__begin(batch->dump, &writer->ring, NULL);
		batch__free(batch);
	}
}

static void *run_writer(void *argument)
{
	struct writer *writer = argument;

	if (!writer->is_ring)
		invoker__enter(writer->invoker);

	struct inserter *inserter =
		create_database(writer) ? inserter__new(writer->database) : NULL;

	if (!inserter || !write_until_end(writer, inserter)) {
		fail(&writer->error, "cannot write %s: %s; it holds what was recorded before",
		     writer->path, sqlite3_errmsg(writer->database));
		writer->state = WRITER_FAILED;
		turn_down_dumps(writer);
	}
	inserter__free(inserter);
	sqlite3_close(writer->database);
	return NULL;
}

void writer__start(struct writer *writer, const struct invoker *invoker, const char *path,
                   int64_t max_bytes)
{
	writer->invoker = invoker;
	writer->path = g_strdup(path);
	writer->max_bytes = max_bytes;
	writer__flush(writer);
	writer->thread = g_thread_new("gpbpf-write", run_writer, writer);
	/* From when we say that we are recording, there is a trace that opens. */
	for (int waited_ms = 0; !writer->has_committed && writer->state == WRITER_OK &&
	                        waited_ms < FIRST_COMMIT_WAIT_MS;
	     waited_ms++)
		g_usleep(G_TIME_SPAN_MILLISECOND);
}

void writer__start_ring(struct writer *writer, struct ring ring)
{
	writer->is_ring = true;
	writer->ring = ring;
	writer__start(writer, NULL, ":memory:", ring.max_bytes);
}

void writer__set_unfinished(struct writer *writer, bool are_unfinished)
{
	writer->takes_unfinished = are_unfinished;
	writer->unfinished = writer->unfinished ?: batch__new();
}

void writer__dump(struct writer *writer, struct dump *dump)
{
	struct batch *marker = batch__new();

	dump->unfinished = g_steal_pointer(&writer->unfinished);
	dump->is_done = dump->error;
	marker->dump = dump;
	writer__flush(writer);
	if (dump->is_done)
		batch__free(marker);
	else
		g_async_queue_push(writer->queue, marker);
}

void writer__expire(struct writer *writer, enum table_id table, int64_t id)
{
	if (writer->is_ring)
		writer__add(writer, TABLE_EXPIRY,
		            &(struct expiry_row){ now_ns(), table_definitions[table].name,
		                                  id ?: writer->last_ids[table] });
}

int64_t writer__next_id(struct writer *writer, enum table_id table)
{
	return ++writer->last_ids[table];
}

void writer__add(struct writer *writer, enum table_id table, const void *row)
{
	bool is_for_dump =
		writer->takes_unfinished &&
		(table == TABLE_CALL || table == TABLE_THREAD_STATE || table == TABLE_RANGE ||
	         table == TABLE_IDLE || table == TABLE_DIAGNOSTIC);

	batch__add(is_for_dump ? writer->unfinished : writer->filling, table, row);
}

void writer__set_text(struct writer *writer, const char *key, const char *value)
{
	writer__add(writer, TABLE_META_TEXT, &(struct meta_text_row){ key, value });
}

void writer__set_number(struct writer *writer, const char *key, int64_t value)
{
	writer__add(writer, TABLE_META_NUMBER, &(struct meta_number_row){ key, value });
}

void writer__flush(struct writer *writer)
{
	if (!writer->filling->bytes)
		return;
	if (writer->state == WRITER_FAILED) {
		batch__free(writer->filling);
	} else {
		writer->queued_bytes += writer->filling->bytes;
		g_async_queue_push(writer->queue, writer->filling);
	}
	writer->filling = batch__new();
}

bool writer__is_behind(struct writer *writer)
{
	return writer->queued_bytes > MAX_QUEUED_BYTES && writer->state != WRITER_FAILED;
}

enum writer_state writer__state(struct writer *writer)
{
	return writer->state;
}

static void stop(struct writer *writer)
{
	if (!writer->thread)
		return;
	writer__flush(writer);
	g_async_queue_push(writer->queue, batch__new());
	g_thread_join(g_steal_pointer(&writer->thread));
}

bool writer__finish(struct writer *writer, GError **error)
{
	writer__set_number(writer, "complete", true);
	stop(writer);
	if (!writer->error)
		return true;
	g_propagate_error(error, g_steal_pointer(&writer->error));
	return false;
}

void writer__free(struct writer *writer)
{
	if (!writer)
		return;
	stop(writer);
	batch__free(writer->filling);
	batch__free(writer->unfinished);
	g_async_queue_unref(writer->queue);
	g_clear_error(&writer->error);
	g_free(writer->path);
	g_free(writer);
}
