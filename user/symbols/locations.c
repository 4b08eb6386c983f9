#include "user/symbols/locations.h"

enum {
	MAX_KEPT_BYTES = 256 << 20,
	MAX_TEXT_BYTES = 4096,
};

struct locations {
	GHashTable *all;
	GHashTable *texts;
	size_t kept_bytes;
};

#define KEY_BYTES (sizeof(struct location_row) - sizeof(int64_t))

/* The strings are interned, so their addresses stand for them. */
static guint hash_location(const void *key)
{
	const struct location_row *row = key;

	return hash_words(&row->function, KEY_BYTES / sizeof(uint64_t)) >> 32;
}

static gboolean are_equal(const void *left, const void *right)
{
	const struct location_row *a = left, *b = right;

	return !memcmp(&a->function, &b->function, KEY_BYTES);
}

struct locations *locations__new(void)
{
	struct locations *locations = g_new(struct locations, 1);

	*locations = (struct locations){
		g_hash_table_new_full(hash_location, are_equal, g_free, NULL),
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
	};
	return locations;
}

void locations__free(struct locations *locations)
{
	g_hash_table_unref(locations->all);
	g_hash_table_unref(locations->texts);
	g_free(locations);
}

static const char *keep_text(struct locations *locations, const char *text, bool has_room)
{
	g_autofree char *copy = text ? g_strndup(text, strnlen(text, MAX_TEXT_BYTES)) : NULL;
	const char *kept = copy ? g_hash_table_lookup(locations->texts, copy) : NULL;

	if (kept || !copy || !has_room)
		return kept;
	locations->kept_bytes += strlen(copy) + 64;
	g_hash_table_add(locations->texts, copy);
	return g_steal_pointer(&copy);
}

struct location_row *locations__intern(struct locations *locations, struct location_row wanted)
{
	/* With no room left, what is new is unknown. */
	bool has_room = locations->kept_bytes < MAX_KEPT_BYTES;

	wanted.function = keep_text(locations, wanted.function, has_room);
	wanted.module = keep_text(locations, wanted.module, has_room);
	wanted.file = keep_text(locations, wanted.file, has_room);
	wanted.kind = keep_text(locations, wanted.kind, true);
	if (wanted.line <= 0 || !has_room)
		wanted.line = NONE;

	struct location_row *row = g_hash_table_lookup(locations->all, &wanted);

	if (!row) {
		row = g_memdup2(&wanted, sizeof(wanted));
		locations->kept_bytes += 2 * sizeof(wanted);
		g_hash_table_add(locations->all, row);
	}
	return row;
}

struct location_row *locations__marker(struct locations *locations, const char *text)
{
	return locations__intern(locations,
	                         (struct location_row){ .function = text, .kind = "marker" });
}
