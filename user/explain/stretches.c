#include "user/explain/stretches.h"

void stretches__add(GArray *set, struct stretch stretch)
{
	struct stretch *all = (struct stretch *)(void *)set->data;
	guint kept = set->len;

	while (kept && all[kept - 1].end_ns >= stretch.start_ns &&
	       all[kept - 1].start_ns <= stretch.end_ns) {
		kept--;
		stretch = (struct stretch){ MIN(stretch.start_ns, all[kept].start_ns),
			                    MAX(stretch.end_ns, all[kept].end_ns) };
	}
	if (kept + 1 != set->len)
		g_array_set_size(set, kept + 1);
	g_array_index(set, struct stretch, kept) = stretch;
}

void stretches__settle(GArray *set)
{
	g_autoptr(GArray) sorted = g_array_copy(set);

	g_array_sort(sorted, compare_numbers);
	g_array_set_size(set, 0);
	FOR_EACH_ITEM(struct stretch, stretch, sorted)
		stretches__add(set, *stretch);
}

guint stretches__first_after(const GArray *array, int64_t time_ns)
{
	size_t size = g_array_get_element_size((GArray *)array);
	guint low = 0, high = array->len;

	while (low < high) {
		guint middle = low + (high - low) / 2;

		if (((const struct stretch *)(const void *)(array->data + middle * size))->end_ns <=
		    time_ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

GArray *stretches__complement(const GArray *set, struct stretch within)
{
	GArray *rest = ARRAY_OF(struct stretch);
	int64_t from_ns = within.start_ns;

	FOR_EACH_OVERLAPPING(struct stretch, stretch, set, within) {
		if (stretch->start_ns > from_ns)
			stretches__add(rest, (struct stretch){ from_ns, stretch->start_ns });
		from_ns = stretch->end_ns;
	}
	if (from_ns < within.end_ns)
		stretches__add(rest, (struct stretch){ from_ns, within.end_ns });
	return rest;
}

int64_t stretches__overlap(const GArray *set, struct stretch with)
{
	int64_t ns = 0;

	FOR_EACH_OVERLAPPING(struct stretch, stretch, set, with)
		ns += stretch__ns(stretch__clip(*stretch, with));
	return ns;
}
