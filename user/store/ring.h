/* A flight recorder's trace: a database in memory that forgets, and copies of it in files. */
#pragma once

#include "user/store/batch.h"
#include "user/store/output.h"

struct ring {
	int64_t keep_ns;
	int64_t max_bytes;
	int64_t kept_since_ns;
	int64_t pruned_ns, swept_ns;
};

bool ring__prepare(sqlite3 *database);
/* Forgets what is too old, or has no room. It does nothing if it just has. */
bool ring__prune(struct ring *ring, sqlite3 *database);
bool ring__is_overfull(const struct ring *ring, sqlite3 *database);

struct dump {
	struct output *output;
	const struct invoker *invoker;
	char *trigger;
	int64_t from_ns, listed_ns, to_ns;
	struct batch *unfinished; /* rows for this copy alone */
	/* From here on, the dump's own. */
	sqlite3 *copy;
	GThread *thread;
	GError *error;
	_Atomic bool is_done;
};

/* Copies the database, and leaves the rest to a thread. With no database, the dump fails. */
void dump__begin(struct dump *dump, const struct ring *ring, sqlite3 *database);
/* Once it is done. */
void dump__free(struct dump *dump);
