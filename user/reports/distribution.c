#include "user/reports/distribution.h"

#include <math.h>

static void make_dense(struct distribution *distribution)
{
	size_t kept = 0;

	distribution->dense = g_new0(uint64_t, DISTRIBUTION_DENSE_LIMIT);
	for (size_t i = 0; i < distribution->length; i++) {
		int64_t value = distribution->values[i];

		if (value < DISTRIBUTION_DENSE_LIMIT)
			distribution->dense[value]++;
		else
			distribution->values[kept++] = value;
	}
	distribution->length = kept;
	distribution->capacity = kept + 1;
	distribution->values = g_renew(int64_t, distribution->values, distribution->capacity);
}

void distribution__append(struct distribution *distribution, int64_t value)
{
	if (distribution->length == distribution->capacity) {
		distribution->capacity =
			MAX(distribution->capacity + distribution->capacity / 2, 8);
		distribution->values =
			g_renew(int64_t, distribution->values, distribution->capacity);
	}
	distribution->values[distribution->length++] = value;
	if (!distribution->dense && distribution->length == DISTRIBUTION_DENSE_LIMIT)
		make_dense(distribution);
}

/* Quickselect: sorting would take most of a report's time. */
static int64_t select_value(int64_t *values, ssize_t length, ssize_t rank)
{
	for (ssize_t low = 0, high = length - 1; low < high;) {
		int64_t pivot = values[low + (ssize_t)(g_random_double() * (double)(high - low))];
		ssize_t left = low, right = high;

		while (left <= right) {
			while (values[left] < pivot)
				left++;
			while (values[right] > pivot)
				right--;
			if (left <= right) {
				int64_t swapped = values[left];

				values[left++] = values[right];
				values[right--] = swapped;
			}
		}
		if (right < rank)
			low = left;
		if (rank < left)
			high = right;
	}
	return values[rank];
}

static int64_t value_at(struct distribution *distribution, int64_t rank)
{
	for (int64_t value = 0; distribution->dense && value < DISTRIBUTION_DENSE_LIMIT; value++) {
		if (rank < (int64_t)distribution->dense[value])
			return value;
		rank -= (int64_t)distribution->dense[value];
	}
	return select_value(distribution->values, (ssize_t)distribution->length, rank);
}

static void include(struct statistics *statistics, double *squares, double mean, int64_t value,
                    uint64_t times)
{
	if (!times)
		return;
	statistics->min = MIN(statistics->min, value);
	statistics->max = MAX(statistics->max, value);
	*squares += (double)times * ((double)value - mean) * ((double)value - mean);
}

struct statistics distribution__describe(struct distribution *distribution)
{
	int64_t count = distribution->count;

	if (!count)
		return (struct statistics){ NONE, NONE, NONE, NONE, NONE, NONE, NONE };

	double mean = (double)distribution->total / (double)count, squares = 0;
	int64_t lower = value_at(distribution, (count - 1) / 2);
	int64_t upper = count % 2 ? lower : value_at(distribution, count / 2);
	struct statistics statistics = {
		.total = distribution->total,
		.mean = llround(mean),
		.median = lower + (upper - lower) / 2,
		.p99 = value_at(distribution, (count * 99 + 99) / 100 - 1),
		.min = INT64_MAX,
	};

	for (size_t i = 0; i < distribution->length; i++)
		include(&statistics, &squares, mean, distribution->values[i], 1);
	for (int64_t value = 0; distribution->dense && value < DISTRIBUTION_DENSE_LIMIT; value++)
		include(&statistics, &squares, mean, value, distribution->dense[value]);
	statistics.deviation = count > 1 ? llround(sqrt(squares / (double)(count - 1))) : 0;
	return statistics;
}

void distribution__clear(struct distribution *distribution)
{
	g_free(distribution->values);
	g_free(distribution->dense);
}
