/* Weights by integer key. */
#pragma once

#include "user/base/base.h"

static inline GHashTable *tally__new(void)
{
	return integer_map_new(NULL);
}

static inline int64_t tally__get(GHashTable *tally, int64_t key)
{
	return (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(tally, KEY(key)));
}

/* Passes over NONE. */
static inline void tally__add(GHashTable *tally, int64_t key, int64_t weight)
{
	if (key != NONE)
		g_hash_table_insert(tally, KEY(key), KEY(tally__get(tally, key) + weight));
}

/* NONE if it is empty. */
static inline int64_t tally__heaviest(GHashTable *tally)
{
	GHashTableIter entries;
	void *key, *weight, *most = NULL;
	int64_t heaviest = NONE;

	for (g_hash_table_iter_init(&entries, tally);
	     g_hash_table_iter_next(&entries, &key, &weight);) {
		if ((uintptr_t)weight > (uintptr_t)most) {
			heaviest = (int64_t)GPOINTER_TO_SIZE(key);
			most = weight;
		}
	}
	return heaviest;
}
