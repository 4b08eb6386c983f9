#include "uprobes/apis.h"

#include <glib.h>

enum {
	RESERVED_NUMBERS = 1536
};

struct apis {
	GHashTable *by_symbol;
	_Atomic unsigned int count; /* another thread may look one up meanwhile */
	unsigned int meters;
	struct api all[SITE_MAX_APIS];
};

struct apis *apis__new(void)
{
	struct apis *apis = g_new0(struct apis, 1);

	apis->by_symbol = g_hash_table_new(g_str_hash, g_str_equal);
	return apis;
}

void apis__free(struct apis *apis)
{
	if (!apis)
		return;
	for (unsigned int i = 0; i < apis->count; i++)
		g_free(apis->all[i].symbol);
	g_hash_table_unref(apis->by_symbol);
	g_free(apis);
}

static struct api *add(struct apis *apis, const char *symbol, struct variant variant)
{
	/* A file full of made-up exports must not take the numbers that the real ones need. */
	if (apis->count >= (variant.export ? SITE_MAX_APIS : SITE_MAX_APIS - RESERVED_NUMBERS))
		return NULL;

	struct tally_spec tally = variant__tally_spec(&variant);

	if (apis->meters == MAX_METERS)
		tally.family = NO_FAMILY;
	if (tally.family != NO_FAMILY)
		tally.meter = apis->meters++;
	apis->all[apis->count] = (struct api){ apis->count, g_strdup(symbol), variant, tally };
	return &apis->all[apis->count++];
}

const struct api *apis__intern(struct apis *apis, const char *symbol)
{
	struct api *api = g_hash_table_lookup(apis->by_symbol, symbol)
	                          ?: add(apis, symbol, exports__look_up(symbol));

	if (api)
		g_hash_table_insert(apis->by_symbol, api->symbol, api);
	return api;
}

const struct api *apis__add(struct apis *apis, const char *symbol, const struct export *export)
{
	return add(apis, symbol, (struct variant){ export });
}

const struct api *apis__get(const struct apis *apis, unsigned int id)
{
	return id < apis->count ? &apis->all[id] : NULL;
}
