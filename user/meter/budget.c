#include "user/meter/budget.h"

#include <math.h>

enum {
	MAX_PRIVATE_LINKS = 16, /* in each family, since each slows the others' traps */
	PEAK_MEMORY_S = 10,
	RISE_MS = 500,
	REPAYMENT_S = 5,
	MIN_PERIOD_MS = 100,
	MAX_PERIOD_S = 30,
	MIN_WINDOW_US = 2000,
};

/* Shares of the budget. What is not planned is for jumps in the rate, and for traps on cold caches.
 */
static const double PLANNED = 0.7;
static const double LEAST_PLANNED = 0.15;
static const double STEADY_BESIDE_WINDOWS = 0.3;
/* Of what is left for windows, the most that opening and closing them may take. */
static const double CYCLING = 0.7;
static const double MOST_COVERAGE = 0.8;
static const double OWN_SHARE_OF_A_CORE = 0.0025;

void budget__note_rate(double *peak, double rate, int64_t elapsed_ns, bool is_urgent)
{
	int64_t memory_ns = rate < *peak ? PEAK_MEMORY_S * NS_PER_S
	                    : is_urgent  ? 0
	                                 : RISE_MS * NS_PER_MS;

	*peak += (rate - *peak) * (double)elapsed_ns / (double)(elapsed_ns + memory_ns);
}

void budget__note_cost(const struct budget *budget, struct spender *spender, double cost_ns,
                       int64_t elapsed_ns)
{
	spender->debt_ns =
		fmax(0, spender->debt_ns + cost_ns - PLANNED * budget->share * (double)elapsed_ns);
}

static double allowance(const struct budget *budget, const struct spender *spender)
{
	return fmax(PLANNED * budget->share - spender->debt_ns / (REPAYMENT_S * NS_PER_S) -
	                    spender->unstoppable_rate * budget->trap_ns,
	            LEAST_PLANNED * budget->share);
}

/* The costliest exports become hot until the rest fit. One that is hot must earn its way back. */
static void choose_hot(const struct budget *budget, struct spender *spender)
{
	double loads[MAX_METERS] = { 0 }, total = 0, limit = PLANNED * budget->share;

	for (int meter = 0; meter < budget->meters; meter++) {
		loads[meter] =
			spender->rates[meter] * budget->trap_ns * (1 + spender->is_hot[meter]);
		total += loads[meter];
		spender->is_hot[meter] = false;
	}
	spender->hot_families = 0;
	while (total > limit) {
		int costliest = 0;

		for (int meter = 1; meter < budget->meters; meter++)
			if (loads[meter] > loads[costliest])
				costliest = meter;
		if (loads[costliest] <= 0)
			break;
		limit = STEADY_BESIDE_WINDOWS * budget->share;
		total -= loads[costliest];
		loads[costliest] = 0;
		spender->is_hot[costliest] = true;
		spender->hot_families |= 1U << budget->families[costliest];
	}
}

/* Those that have a link keep it, and then it is first come, first served. */
static int grant_private_links(const GPtrArray *spenders, unsigned int family_bit, bool is_windowed)
{
	int granted = 0;

	for (guint i = 0; i < spenders->len; i++) {
		struct spender *spender = spenders->pdata[i];

		if (!is_windowed || spender->hot_families & family_bit || !spender->may_be_private)
			spender->private_families &= ~family_bit;
		granted += !!(spender->private_families & family_bit);
	}
	for (guint i = 0; i < spenders->len && is_windowed && granted < MAX_PRIVATE_LINKS; i++) {
		struct spender *spender = spenders->pdata[i];

		if (spender->may_be_private &&
		    !((spender->hot_families | spender->private_families) & family_bit)) {
			spender->private_families |= family_bit;
			granted++;
		}
	}
	return granted;
}

/* What windows cost one process, and what it can spend on them. */
struct demand {
	double load;     /* while one is open */
	double fixed_ns; /* for each, however short */
	double available;
};

static struct demand demand_of(const struct budget *budget, const struct plan *plan,
                               const struct spender *spender)
{
	struct demand demand = { .fixed_ns = plan->windowed_sites * budget->cycle_ns +
		                             spender->strays_per_window * budget->trap_ns,
		                 .available = allowance(budget, spender) };

	for (int meter = 0; meter < budget->meters; meter++) {
		double load = spender->rates[meter] * budget->trap_ns;

		if (plan->is_windowed[meter] &&
		    plan__samples(plan, spender, budget->families[meter]))
			demand.load += load;
		else
			demand.available -= load;
	}
	demand.available = fmax(demand.available, LEAST_PLANNED * budget->share);
	return demand;
}

/* Many short windows see bursts best, so the period is the shortest that everyone can afford. */
static void time_windows(const struct budget *budget, const GPtrArray *spenders, struct plan *plan)
{
	g_autofree struct demand *demands = g_new(struct demand, spenders->len);
	double period_ns =
		fmax(MIN_PERIOD_MS * NS_PER_MS, budget->own_ns_per_window / OWN_SHARE_OF_A_CORE);

	for (guint i = 0; i < spenders->len; i++) {
		struct demand demand = demands[i] = demand_of(budget, plan, spenders->pdata[i]);

		period_ns = fmax(period_ns,
		                 fmax(demand.fixed_ns / CYCLING,
		                      demand.fixed_ns + demand.load * MIN_WINDOW_US * NS_PER_US) /
		                         demand.available);
	}
	period_ns = fmin(period_ns, MAX_PERIOD_S * NS_PER_S);

	double window_ns = MOST_COVERAGE * period_ns;

	for (guint i = 0; i < spenders->len; i++)
		if (demands[i].load > 0)
			window_ns = fmin(window_ns,
			                 (demands[i].available * period_ns - demands[i].fixed_ns) /
			                         demands[i].load);
	plan->period_ns = (int64_t)period_ns;
	plan->window_ns = (int64_t)fmax(window_ns, MIN_WINDOW_US * NS_PER_US);
}

struct plan budget__plan(const struct budget *budget, const GPtrArray *spenders)
{
	struct plan plan = { 0 };

	for (guint i = 0; i < spenders->len; i++) {
		struct spender *spender = spenders->pdata[i];

		choose_hot(budget, spender);
		plan.windowed_families |= spender->hot_families;
		for (int meter = 0; meter < budget->meters; meter++)
			plan.is_windowed[meter] |= spender->is_hot[meter];
	}
	for (int meter = 0; meter < budget->meters; meter++)
		plan.windowed_sites += plan.is_windowed[meter] * budget->sites[meter];
	for (int family = 0; family < FAMILIES; family++) {
		int granted = grant_private_links(spenders, 1U << family,
		                                  plan.windowed_families >> family & 1);

		plan.most_private_links = MAX(plan.most_private_links, granted);
	}
	if (plan.windowed_families)
		time_windows(budget, spenders, &plan);
	return plan;
}
