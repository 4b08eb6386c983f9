/* Numbers the functions that we probe. One symbol has one number, whichever file it is in. */
#pragma once

#include "uprobes/tallies.h"

struct api {
	uint16_t id;
	char *symbol;
	struct variant variant;
	struct tally_spec tally;
};

struct apis;

struct apis *apis__new(void);
void apis__free(struct apis *apis);

/* NULL once the numbers have run out. */
const struct api *apis__intern(struct apis *apis, const char *symbol);
/* A function outside libcuda has a number of its own in each file. */
const struct api *apis__add(struct apis *apis, const char *symbol, const struct export *export);

/* NULL if no function has that number. */
const struct api *apis__get(const struct apis *apis, unsigned int id);
