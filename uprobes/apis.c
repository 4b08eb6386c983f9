#include "uprobes/apis.h"

#include <glib.h>

struct apis {
	GHashTable *by_symbol;
	unsigned int count;
	struct api all[SITE_MAX_APIS];
};

struct apis *apis__new(void)
{
	struct apis *apis = g_new0(struct apis, 1);

	apis->by_symbol = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	return apis;
}

void apis__free(struct apis *apis)
{
	if (!apis)
		return;
	g_hash_table_unref(apis->by_symbol);
	g_free(apis);
}

const struct api *apis__intern(struct apis *apis, const char *symbol)
{
	struct api *api = g_hash_table_lookup(apis->by_symbol, symbol);

	if (api || apis->count == SITE_MAX_APIS)
		return api;
	api = &apis->all[apis->count];
	*api = (struct api){ apis->count++, g_strdup(symbol), exports__look_up(symbol) };
	g_hash_table_insert(apis->by_symbol, api->symbol, api);
	return api;
}

const struct api *apis__get(const struct apis *apis, unsigned int id)
{
	return id < apis->count ? &apis->all[id] : NULL;
}
