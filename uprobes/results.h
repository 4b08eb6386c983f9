/* The driver's error codes. */
#pragma once

#include <stdbool.h>

enum {
	RESULT_OUT_OF_MEMORY = 2,
	RESULT_NOT_READY = 600,
};

struct result {
	int code;
	const char *name;
	const char *meaning;
};

/* NULL for success, and for a code newer than this table. */
const struct result *results__look_up(int code);

/* Whether healthy programs provoke this failure of this export. */
bool results__is_routine(const char *symbol, int code);

/* Whether the process can use the GPU no more after it. */
bool results__is_fatal(int code);
