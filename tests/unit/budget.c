#include "user/meter/budget.h"

#include "tests/unit/unit.h"

enum {
	METERS = 12,
	MOST_SPENDERS = 40,
};

/* The share of its time that a plan costs a process, if its rates hold. */
static double cost_of(const struct budget *budget, const struct plan *plan,
                      const struct spender *spender)
{
	double cost = 0;
	bool is_cycled = false;

	for (int meter = 0; meter < METERS; meter++) {
		bool is_sampled = plan->is_windowed[meter] &&
		                  plan__samples(plan, spender, budget->families[meter]);

		cost += spender->rates[meter] * budget->trap_ns *
		        (is_sampled ? (double)plan->window_ns / (double)plan->period_ns : 1);
		is_cycled |= is_sampled;
	}
	return cost +
	       (is_cycled ? plan->windowed_sites * budget->cycle_ns / (double)plan->period_ns : 0);
}

TEST(budget, holds_for_every_process_at_any_rates)
{
	g_autoptr(GRand) chance = g_rand_new_with_seed(5);
	int windowed = 0;

	for (int round = 0; round < 2000; round++) {
		struct budget budget = { g_rand_double_range(chance, 0.0005, 0.01),
			                 g_rand_double_range(chance, 400, 3000),
			                 g_rand_double_range(chance, 1e4, 1e5), .meters = METERS };
		g_autoptr(GPtrArray) spenders = g_ptr_array_new_with_free_func(g_free);

		for (int meter = 0; meter < METERS; meter++) {
			budget.families[meter] = meter % FAMILIES;
			budget.sites[meter] = 1 + meter % 2;
		}
		for (int i = round % MOST_SPENDERS; i >= 0; i--) {
			struct spender *spender = g_new0(struct spender, 1);

			for (int meter = 0; meter < METERS; meter++)
				spender->rates[meter] =
					g_rand_int_range(chance, 0, 4)
						? 0
						: (1
				                   << g_rand_int_range(chance, 0, 1 + round % 19)) /
							  1e9;
			spender->may_be_private = g_rand_boolean(chance);
			g_ptr_array_add(spenders, spender);
		}

		struct plan plan = budget__plan(&budget, spenders);

		windowed += plan.windowed_families != 0;
		g_assert_true(!plan.windowed_families || plan.window_ns < plan.period_ns);
		for (guint i = 0; i < spenders->len; i++)
			g_assert_cmpfloat(cost_of(&budget, &plan, spenders->pdata[i]), <,
			                  budget.share);
	}
	g_assert_cmpint(windowed, >, 300);
	g_assert_cmpint(windowed, <, 1700);
}
