/* Exact statistics of many non-negative integers. A zeroed one is empty. */
#pragma once

#include "user/base/base.h"

/* Most calls take less than this many nanoseconds, so counting each value is the compact way. */
enum {
	DISTRIBUTION_DENSE_LIMIT = 1 << 16
};

struct distribution {
	int64_t count;
	int64_t total;
	int64_t *values;
	size_t length, capacity;
	uint64_t *dense; /* once there are many: how often each small value came */
};

struct statistics {
	int64_t total, mean, median, p99, min, max, deviation; /* NONE if there are no values */
};

void distribution__append(struct distribution *distribution, int64_t value);

static inline void distribution__add(struct distribution *distribution, int64_t value)
{
	if (value < 0)
		return;
	distribution->count++;
	if (__builtin_add_overflow(distribution->total, value, &distribution->total))
		distribution->total = INT64_MAX;
	if (distribution->dense && value < DISTRIBUTION_DENSE_LIMIT)
		distribution->dense[value]++;
	else
		distribution__append(distribution, value);
}

/* The median of an even count is the mean of the middle two; p99 is by nearest rank. */
struct statistics distribution__describe(struct distribution *distribution);

void distribution__clear(struct distribution *distribution);
