#include "user/reports/distribution.h"
#include "tests/unit/unit.h"

static int compare(const void *left, const void *right)
{
	int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;

	return (a > b) - (a < b);
}

TEST(distribution, agrees_with_sorting)
{
	static const int counts[] = { 1, 2, 3, 100, 101, 5000, 65536, 200001 };
	static const int limits[] = { 3, 70000, 1 << 30 };
	g_autoptr(GRand) random = g_rand_new_with_seed(3);

	for (size_t i = 0; i < G_N_ELEMENTS(counts) * G_N_ELEMENTS(limits); i++) {
		int count = counts[i / G_N_ELEMENTS(limits)];
		g_autofree int64_t *values = g_new(int64_t, count);
		struct distribution distribution = { 0 };

		for (int j = 0; j < count; j++) {
			values[j] = g_rand_int_range(random, 0, limits[i % G_N_ELEMENTS(limits)]);
			distribution__add(&distribution, values[j]);
		}
		qsort(values, count, sizeof(*values), compare);

		struct statistics statistics = distribution__describe(&distribution);

		g_assert_cmpint(statistics.min, ==, values[0]);
		g_assert_cmpint(statistics.max, ==, values[count - 1]);
		g_assert_cmpint(statistics.median, ==,
		                (values[(count - 1) / 2] + values[count / 2]) / 2);
		g_assert_cmpint(statistics.p99, ==, values[count - count / 100 - 1]);
		distribution__clear(&distribution);
	}
}
