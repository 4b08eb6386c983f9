/*
 * Writes a trace from a thread of its own, so that a slow disk never holds up the probes' reader.
 * All functions are for one other thread.
 */
#pragma once

#include "user/base/invoker.h"
#include "user/store/ring.h"
#include "user/store/rows.h"

struct writer;

/* Takes rows at once, and keeps them until it is started. */
struct writer *writer__new(void);
void writer__start(struct writer *writer, const struct invoker *invoker, const char *path,
                   int64_t max_bytes);

/* In place of writer__start(): to memory, from which only dumps reach the disk. */
void writer__start_ring(struct writer *writer, struct ring ring);
/* Between these, rows of calls, states, ranges and diagnostics are for the next dump alone. */
void writer__set_unfinished(struct writer *writer, bool are_unfinished);
/* Of all that was added so far. */
void writer__dump(struct writer *writer, struct dump *dump);
/* Lets a ring forget a row in due course, or with `id` 0 all that the table has so far. */
void writer__expire(struct writer *writer, enum table_id table, int64_t id);

/* Counts from 1 in each table. */
int64_t writer__next_id(struct writer *writer, enum table_id table);

void writer__add(struct writer *writer, enum table_id table, const void *row);
void writer__set_text(struct writer *writer, const char *key, const char *value);
void writer__set_number(struct writer *writer, const char *key, int64_t value);

/* Hands over what was added. It reaches the file within a second, all or nothing. */
void writer__flush(struct writer *writer);

/* So much is waiting for the disk that the caller should add no more for now. */
bool writer__is_behind(struct writer *writer);

enum writer_state {
	WRITER_OK,
	WRITER_AT_MAX_SIZE,
	WRITER_DISK_NEARLY_FULL,
	WRITER_FAILED,
};

enum writer_state writer__state(struct writer *writer);

/* Marks the trace complete and waits until it is written. */
bool writer__finish(struct writer *writer, GError **error);

void writer__free(struct writer *writer);
DEFINE_AUTO(writer)
