#include "user/live/errors.h"

#include "uprobes/results.h"

enum {
	MAX_ERRORS = 256
};

static void error_count__clear(void *error)
{
	g_free(((struct error_count *)error)->api);
}

GArray *errors__new(void)
{
	GArray *errors = ARRAY_OF(struct error_count);

	g_array_set_clear_func(errors, error_count__clear);
	return errors;
}

int64_t errors__add(GArray *errors, const struct apis *apis, const struct tally_key *key,
                    uint64_t tally)
{
	const char *symbol = apis__get(apis, key->detail)->symbol;
	const struct result *result = results__look_up((int)key->subject);
	struct error_count error = { exports__folded_name(symbol), (int)key->subject,
		                     result ? result->name : NULL,
		                     results__is_routine(symbol, (int)key->subject),
		                     (int64_t)(tally / EXACT_WEIGHT) };
	struct error_count *same = NULL;

	FOR_EACH_ITEM(struct error_count, known, errors)
		if (known->result == error.result && !strcmp(known->api, error.api))
			same = known;
	if (same)
		same->count += error.count;
	if (same || errors->len == MAX_ERRORS)
		g_free(error.api);
	else
		g_array_append_val(errors, error);
	return error.is_routine ? 0 : error.count;
}
