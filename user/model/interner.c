#include "user/model/interner.h"

enum {
	MAX_KEPT_BYTES = 16 << 20
};

struct interner {
	struct writer *writer;
	enum table_id table;
	GHashTable *ids;
	size_t kept_bytes;
};

struct interner *interner__new(struct writer *writer, enum table_id table)
{
	struct interner interner = { writer, table,
		                     g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL) };

	return g_memdup2(&interner, sizeof(interner));
}

void interner__free(struct interner *interner)
{
	g_hash_table_unref(interner->ids);
	g_free(interner);
}

bool interner__add(struct interner *interner, const char *text, int64_t *id)
{
	*id = (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(interner->ids, text));
	if (*id)
		return false;
	if (interner->kept_bytes > MAX_KEPT_BYTES) {
		g_hash_table_remove_all(interner->ids);
		writer__expire(interner->writer, interner->table, 0);
		interner->kept_bytes = 0;
	}
	*id = writer__next_id(interner->writer, interner->table);
	g_hash_table_insert(interner->ids, g_strdup(text), KEY(*id));
	interner->kept_bytes += strlen(text) + 64;
	return true;
}

int64_t interner__write(struct interner *interner, const char *text)
{
	struct text_row row = { NONE, text };

	if (text && interner__add(interner, text, &row.id))
		writer__add(interner->writer, interner->table, &row);
	return row.id;
}
