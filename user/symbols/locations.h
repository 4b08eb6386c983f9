/* Places in code, each kept once. */
#pragma once

#include "user/store/rows.h"

/* Stands where a stack's outer frames are missing. */
#define CUT_OFF "[cut off]"
#define GARBAGE_COLLECTION "[garbage collection]"

/* A row's `id` is left to whoever writes it. Its `kind` is native, kernel, python or marker. */
struct locations *locations__new(void);
void locations__free(struct locations *locations);

/* Copies the strings. The result lasts as long as `locations`. */
struct location_row *locations__intern(struct locations *locations, struct location_row wanted);
struct location_row *locations__marker(struct locations *locations, const char *text);
