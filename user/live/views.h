/* What `top` shows of a census, as tables and as JSON. */
#pragma once

#include "user/live/census.h"
#include "user/reports/render.h"

enum sort_key {
	SORT_LAUNCHES,
	SORT_COPIES,
	SORT_MEMORY,
	SORT_WAIT,
	SORT_RUNNABLE,
	SORT_BLOCKED,
	SORT_ERRORS,
	SORT_PID,
	SORT_KEYS,
};

extern const char *const sort_key_names[];

struct view_options {
	int sort_key;
	bool is_reversed;
	char *filter; /* NULL, or text that its PID, user, name, command or owner must contain */
};

/* Of struct live_process. */
GPtrArray *views__choose(const struct census *census, const struct view_options *options);

struct table *views__gpus(const struct census *census, int width);
struct table *views__processes(const struct census *census, const GPtrArray *processes);

json_t *views__json(const struct census *census, const GPtrArray *processes);
