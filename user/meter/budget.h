/*
 * Decides what may be probed all the time, and for how long the rest may be, so that no process
 * spends more than a share of its time on our traps. It only calculates.
 */
#pragma once

#include "user/base/base.h"

#include <linux/types.h>

#include "bpf/totals.h"

struct costs {
	double trap_ns;
	double stepped_trap_ns; /* in a driver whose shape we do not know */
	double link_ns;         /* what each further link on a site adds to a trap */
	double cycle_ns;        /* a process's stall when one site is attached and detached */
};

struct budget {
	double share;
	double trap_ns; /* as things are now */
	double cycle_ns;
	double own_ns_per_window; /* of gpbpf's CPU time */
	int meters;
	uint8_t families[MAX_METERS];
	uint8_t sites[MAX_METERS];
};

/* One process. Rates are traps a nanosecond, at their recent peak. */
struct spender {
	double rates[MAX_METERS];
	double unstoppable_rate; /* of errors and rare calls */
	double strays_per_window;
	double debt_ns;
	bool is_hot[MAX_METERS];
	unsigned int hot_families;
	unsigned int private_families; /* exact, although other processes are sampled in them */
	bool may_be_private;
};

struct plan {
	bool is_windowed[MAX_METERS];
	unsigned int windowed_families;
	int windowed_sites;
	int most_private_links; /* in any one family */
	int64_t period_ns;
	int64_t window_ns;
};

/* A peak is forgotten slowly. Unless it is urgent, a few calls close together do not make one. */
void budget__note_rate(double *peak, double rate, int64_t elapsed_ns, bool is_urgent);
void budget__note_cost(const struct budget *budget, struct spender *spender, double cost_ns,
                       int64_t elapsed_ns);

/* Also updates which exports are hot in each of the spenders, and who gets private links. */
struct plan budget__plan(const struct budget *budget, const GPtrArray *spenders);

static inline bool plan__samples(const struct plan *plan, const struct spender *spender, int family)
{
	return (plan->windowed_families & ~spender->private_families) >> family & 1;
}
