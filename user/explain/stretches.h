/* Sets of time, as arrays of struct stretch. */
#pragma once

#include "user/reports/job.h"

/* Joins it to the last ones where it meets them, so a set that grows in order stays small. */
void stretches__add(GArray *set, struct stretch stretch);
/* Puts them in order, and joins those that meet. The functions below need that. */
void stretches__settle(GArray *set);
GArray *stretches__complement(const GArray *set, struct stretch within);
int64_t stretches__overlap(const GArray *set, struct stretch with);

/* In any sorted array whose elements begin with a stretch: the first that ends after this time. */
guint stretches__first_after(const GArray *array, int64_t time_ns);

#define FOR_EACH_OVERLAPPING(type, item, array, with)                                              \
	for (type *item = (array)->len                                                             \
	                          ? &g_array_index(array, type,                                    \
	                                           stretches__first_after(array, (with).start_ns)) \
	                          : NULL;                                                          \
	     item && item < &g_array_index(array, type, (array)->len) &&                           \
	     ((struct stretch *)item)->start_ns < (with).end_ns;                                   \
	     item++)

static inline struct stretch stretch__clip(struct stretch stretch, struct stretch to)
{
	int64_t start_ns = MAX(stretch.start_ns, to.start_ns);

	return (struct stretch){ start_ns, MAX(MIN(stretch.end_ns, to.end_ns), start_ns) };
}

static inline int64_t stretch__ns(struct stretch stretch)
{
	return stretch.end_ns - stretch.start_ns;
}
