#include "user/meter/accounts.h"

#include "user/meter/totals.h"

#include <math.h>

enum {
	/* Attaching holds up every fork on the machine, so the short-lived get no links of their
	 * own. */
	PRIVATE_AGE_MS = 500,
	/* A burst that raises the alarm has filled only the end of the spell. */
	ALARM_CAUTION = 4,
};

struct account {
	struct spender spender; /* first, so that one is the other */
	uint64_t id;
	pid_t pid;
	bool is_present;

	unsigned int published_families;
	struct process_totals totals;
	double window_rates[FAMILIES]; /* in the last window; negative before the first */
	struct accuracy accuracy;
};

struct accounts {
	struct programs *programs;
	struct budget *budget;
	GMutex lock; /* over `by_id` and the accuracies */
	GHashTable *by_id;
	struct account newcomer; /* stands for any that has no account yet */
	struct audience audience;
	const struct plan *plan; /* these two only during an update */
	struct spell spell;
};

struct accounts *accounts__new(struct programs *programs, struct budget *budget)
{
	struct accounts *accounts = g_new0(struct accounts, 1);

	accounts->programs = programs;
	accounts->budget = budget;
	accounts->by_id = integer_map_new(g_free);
	accounts->audience.steady = ARRAY_OF(pid_t);
	for (int family = 0; family < FAMILIES; family++) {
		accounts->audience.sampled[family] = ARRAY_OF(pid_t);
		accounts->audience.private[family] = ARRAY_OF(pid_t);
	}
	return accounts;
}

void accounts__free(struct accounts *accounts)
{
	if (!accounts)
		return;
	g_array_unref(accounts->audience.steady);
	for (int family = 0; family < FAMILIES; family++) {
		g_array_unref(accounts->audience.sampled[family]);
		g_array_unref(accounts->audience.private[family]);
	}
	g_hash_table_unref(accounts->by_id);
	g_free(accounts);
}

/* Gives the traps that the meters have counted. */
static double note_rates(const struct accounts *accounts, struct account *account,
                         const struct process_totals *totals, int64_t elapsed_ns, bool *saw_sync)
{
	const struct spell *spell = &accounts->spell;
	bool is_culprit = totals->alarms != account->totals.alarms;
	double metered = 0;

	for (int meter = 0; meter < accounts->budget->meters; meter++) {
		int family = accounts->budget->families[meter];
		bool is_sampled = accounts->plan->is_windowed[meter] &&
		                  plan__samples(accounts->plan, &account->spender, family);
		int64_t seen_ns = is_sampled ? spell->window_ns : elapsed_ns;
		double hits = totals->hits[meter] - account->totals.hits[meter];
		double *peak = &account->spender.rates[meter];

		if (seen_ns && (hits || *peak)) {
			double rate = hits / (double)seen_ns;
			bool has_jumped =
				is_culprit && !is_sampled &&
				rate * accounts->budget->trap_ns > accounts->budget->share;

			budget__note_rate(peak, has_jumped ? ALARM_CAUTION * rate : rate,
			                  elapsed_ns, has_jumped || is_sampled);
		}
		metered += hits;
		*saw_sync |= hits && family == FAMILY_SYNC;
	}
	return metered;
}

/* Neighbouring windows differ by what chance does, but hardly by a slow change in the rate. */
static void note_variance(struct account *account, const struct process_totals *totals,
                          const struct spell *spell, int family)
{
	double span_ns = (double)spell->represented_ns, weight = span_ns / (double)spell->window_ns;
	double calls =
		(double)(totals->calls[family] - account->totals.calls[family]) / EXACT_WEIGHT;
	double change = calls - account->window_rates[family] * span_ns;
	double variance = account->window_rates[family] < 0 ? calls * weight : change * change / 2;

	/* At the least, a window holds a whole number of calls. */
	account->accuracy.variance[family] +=
		fmax(variance, weight * weight / 4) * (1 - 1 / weight);
	account->window_rates[family] = calls / span_ns;
	account->accuracy.step[family] = calls;
}

static struct account *open_account(struct accounts *accounts, pid_t pid, uint64_t id)
{
	struct account *account = g_new0(struct account, 1);

	account->id = id;
	account->pid = pid;
	account->accuracy = accounts->newcomer.accuracy;
	for (int family = 0; family < FAMILIES; family++)
		account->window_rates[family] = -1;
	g_hash_table_insert(accounts->by_id, KEY(id), account);
	return account;
}

static void update_account(void *context, pid_t pid, const struct process_totals *totals)
{
	struct accounts *accounts = context;
	const struct spell *spell = &accounts->spell;
	struct account *account = g_hash_table_lookup(accounts->by_id, KEY(totals->id))
	                                  ?: open_account(accounts, pid, totals->id);
	struct spender *spender = &account->spender;
	int64_t age_ns = now_ns() - (int64_t)totals->first_seen_ns;
	int64_t elapsed_ns = CLAMP(age_ns, NS_PER_MS, MAX(spell->elapsed_ns, NS_PER_MS));
	double traps = (double)(totals->traps - account->totals.traps);
	double strays = (double)(totals->stray_traps - account->totals.stray_traps);
	double cost_ns = traps * accounts->budget->trap_ns;
	bool saw_sync = false, was_cycled = false;
	double metered = note_rates(accounts, account, totals, elapsed_ns, &saw_sync);

	for (int family = 0; family < FAMILIES && spell->window_ns; family++) {
		if (!plan__samples(accounts->plan, spender, family))
			continue;
		was_cycled = true;
		note_variance(account, totals, spell, family);
		if (family == FAMILY_SYNC && !saw_sync)
			account->accuracy.unseen_wait_ns += spell->represented_ns;
	}
	if (was_cycled) {
		cost_ns += accounts->plan->windowed_sites * accounts->budget->cycle_ns;
		spender->strays_per_window += (strays - spender->strays_per_window) / 4;
	}
	spender->unstoppable_rate = fmax(0, traps - strays - metered) / (double)elapsed_ns;
	budget__note_cost(accounts->budget, spender, cost_ns, spell->elapsed_ns);

	spender->may_be_private = age_ns > PRIVATE_AGE_MS * NS_PER_MS && !totals->has_lost_leader &&
	                          programs__can_narrow(accounts->programs);
	account->accuracy.overhead_ns += cost_ns;
	account->totals = *totals;
	account->is_present = true;
}

struct plan accounts__update(struct accounts *accounts, const struct plan *plan, struct spell spell)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&accounts->lock);
	g_autoptr(GPtrArray) spenders = g_ptr_array_new();

	accounts->plan = plan;
	accounts->spell = spell;
	totals__visit_processes(accounts->programs, update_account, accounts);
	FOR_EACH_VALUE(struct account, account, accounts->by_id) {
		if (account->is_present) {
			account->is_present = false;
			g_ptr_array_add(spenders, &account->spender);
			continue;
		}
		if (account->published_families)
			totals__set_private_families(accounts->programs, account->id, 0);
		REMOVE_CURRENT_VALUE(account);
	}
	return budget__plan(accounts->budget, spenders);
}

const struct audience *accounts__audience(struct accounts *accounts, const struct plan *plan,
                                          bool is_narrow)
{
	struct audience *audience = &accounts->audience;

	is_narrow &= programs__can_narrow(accounts->programs);
	FOR_EACH_VALUE(struct account, account, accounts->by_id)
		is_narrow &= !account->totals.has_lost_leader;
	/* The arrays clear what they add, so a length of 1 is the list of every process. */
	g_array_set_size(g_array_set_size(audience->steady, 0), !is_narrow);
	for (int family = 0; family < FAMILIES; family++) {
		g_array_set_size(g_array_set_size(audience->sampled[family], 0), !is_narrow);
		g_array_set_size(audience->private[family], 0);
	}
	FOR_EACH_VALUE(struct account, account, accounts->by_id) {
		if (is_narrow)
			g_array_append_val(audience->steady, account->pid);
		for (int family = 0; family < FAMILIES; family++) {
			if (account->spender.private_families >> family & 1)
				g_array_append_val(audience->private[family], account -> pid);
			else if (is_narrow && plan__samples(plan, &account->spender, family))
				g_array_append_val(audience->sampled[family], account->pid);
		}
	}
	return audience;
}

static void set_coverage(struct account *account, const struct plan *plan)
{
	for (int family = 0; family < FAMILIES; family++) {
		bool is_sampled = plan__samples(plan, &account->spender, family);

		account->accuracy.coverage[family] =
			is_sampled ? (double)plan->window_ns / (double)plan->period_ns : 1;
		account->accuracy.ever_sampled |= (unsigned int)is_sampled << family;
	}
}

void accounts__publish(struct accounts *accounts, const struct plan *plan)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&accounts->lock);

	FOR_EACH_VALUE(struct account, account, accounts->by_id) {
		if (account->published_families != account->spender.private_families)
			totals__set_private_families(accounts->programs, account->id,
			                             account->spender.private_families);
		account->published_families = account->spender.private_families;
		set_coverage(account, plan);
	}
	accounts->newcomer.accuracy.ever_sampled = 0;
	set_coverage(&accounts->newcomer, plan);
}

struct accuracy accounts__accuracy(struct accounts *accounts, uint64_t process)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&accounts->lock);
	const struct account *account = g_hash_table_lookup(accounts->by_id, KEY(process));

	return account ? account->accuracy : accounts->newcomer.accuracy;
}
