#include "user/model/names.h"

#include "user/symbols/demangle.h"

/* Past this we start afresh, which costs only some repeated rows. */
enum {
	MAX_KEPT_BYTES = 16 << 20
};

struct names {
	struct writer *writer;
	GHashTable *ids;
	size_t kept_bytes;
};

struct names *names__new(struct writer *writer)
{
	struct names *names = g_new(struct names, 1);

	*names = (struct names){ writer,
		                 g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL) };
	return names;
}

void names__free(struct names *names)
{
	g_hash_table_unref(names->ids);
	g_free(names);
}

int64_t names__intern(struct names *names, const char *mangled)
{
	int64_t id = (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(names->ids, mangled));

	if (id)
		return id;

	g_autofree char *demangled = demangle(mangled);
	g_autofree char *short_name = demangle__short(mangled);

	if (names->kept_bytes > MAX_KEPT_BYTES) {
		g_hash_table_remove_all(names->ids);
		names->kept_bytes = 0;
	}
	id = writer__next_id(names->writer, TABLE_NAME);
	writer__add(names->writer, TABLE_NAME,
	            &(struct name_row){ id, mangled, demangled, short_name });
	g_hash_table_insert(names->ids, g_strdup(mangled), KEY(id));
	names->kept_bytes += strlen(mangled) + 64;
	return id;
}
