/* Counts of failed calls, in which the variants of an export are one. */
#pragma once

#include "uprobes/apis.h"
#include "user/base/base.h"

struct error_count {
	char *api;
	int result;
	const char *name; /* NULL if we do not know the code */
	bool is_routine;
	int64_t count;
};

/* Of struct error_count. */
GArray *errors__new(void);
/* Gives the number of errors, or 0 if they are routine. */
int64_t errors__add(GArray *errors, const struct apis *apis, const struct tally_key *key,
                    uint64_t tally);
