/* Seeded mutations of each fuzz target's seed. They are for the sanitizers to judge. */
#include "tests/fuzz/fuzz.h"
#include "tests/unit/unit.h"

static void scramble(GRand *chance, uint8_t *bytes, size_t size, int times)
{
	static const uint8_t edges[] = { 0, 1, 0x7f, 0x80, 0xff };

	while (times--)
		bytes[g_rand_int(chance) % size] =
			g_rand_boolean(chance) ? edges[g_rand_int(chance) % sizeof(edges)]
					       : g_rand_int(chance);
}

static void mutate(const struct fuzz_target *target)
{
	g_autoptr(GRand) chance = g_rand_new_with_seed(1);
	g_autoptr(GBytes) seed = target->seed();
	size_t size = g_bytes_get_size(seed);
	int results = 0;

	g_assert_true(target->run(g_bytes_get_data(seed, NULL), size));
	for (int round = 1; round < target->quick_rounds; round++) {
		g_autofree uint8_t *bytes = g_memdup2(g_bytes_get_data(seed, NULL), size);

		scramble(chance, bytes, size, 1 + round % (8 + (int)size / 100));
		results += target->run(bytes, round % 10 ? size : g_rand_int(chance) % size);
	}
	/* Else the mutations would test only the first check. */
	g_assert_cmpint(results, >, target->quick_rounds / 20);
}

TEST(hostile, input_to_each_parser)
{
	const struct fuzz_target *const targets[] = FUZZ_TARGETS;

	for (size_t i = 0; i < G_N_ELEMENTS(targets); i++) {
		g_test_message("%s", targets[i]->name);
		mutate(targets[i]);
	}
}
