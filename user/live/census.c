#include "user/live/census.h"

#include "user/base/procfs.h"
#include "user/capture/cgroup_search.h"
#include "user/live/gpus.h"
#include "user/live/thread_times.h"
#include "user/model/identity.h"

#include <math.h>
#include <pwd.h>
#include <signal.h>

enum {
	GPU_READING_INTERVAL_MS = 1000,
	SETTLING_S = 5, /* in which a process may still rename itself, or be moved to its cgroup */
	SWEEP_ENTRIES = 4096,
};

const char *const family_names[FAMILIES] = { "launch", "graph_launch", "copy",
	                                     "sync",   "memory",       "lookup" };
const char *const direction_names[DIRECTIONS] = { "unknown", "host_to_device", "device_to_host",
	                                          "device_to_device" };

static void live_process__free(struct live_process *process)
{
	identity__clear(&process->identity);
	g_free(process->user);
	g_free(process->pod);
	ranking__free(process->ranking);
	g_array_unref(process->errors);
	g_string_free(process->gpus, true);
	g_hash_table_unref(process->threads);
	g_free(process);
}

struct census *census__start(const struct pacer_options *options, GError **error)
{
	AUTO(census) *census = g_new(struct census, 1);

	*census = (struct census){
		.processes = g_ptr_array_new(),
		.gpus = ARRAY_OF(struct live_gpu),
		.errors = errors__new(),
		.apis = apis__new(),
		.searcher = name_searcher__new(),
		.by_id = integer_map_new(live_process__free),
	};
	census->pacer = pacer__start(options, census->apis, error);
	if (!census->pacer)
		return NULL;
	census->nvml = nvml__start(GPU_READING_INTERVAL_MS);
	census->time_ns = census->start_ns = now_ns();
	census->status = pacer__status(census->pacer);
	return g_steal_pointer(&census);
}

void census__free(struct census *census)
{
	if (!census)
		return;
	pacer__free(census->pacer);
	nvml__free(census->nvml);
	name_searcher__free(census->searcher);
	g_ptr_array_unref(census->processes);
	g_hash_table_unref(census->by_id);
	g_array_unref(census->gpus);
	g_array_unref(census->errors);
	apis__free(census->apis);
	g_free(census);
}

static void identify(struct live_process *process)
{
	pid_t pid = (pid_t)process->identity.pid;
	int64_t uid = procfs__status_number(pid, "Uid");
	char *name = procfs__read(pid, "comm", NULL), *job = cgroup_search__job_of(pid);
	const struct passwd *account = uid == NONE ? NULL : getpwuid((uid_t)uid);

	identity__read(&process->identity, NULL, 0);
	/* A process can set its own variables, but not its cgroup. */
	replace_text(&process->identity.job, job);
	replace_text(&process->identity.name, name ? g_strchomp(name) : NULL);
	replace_text(&process->pod, cgroup_search__pod_of(pid));
	if (uid != NONE)
		replace_text(&process->user, account ? g_strdup(account->pw_name)
		                                     : g_strdup_printf("%" PRId64, uid));
}

static struct live_process *meet(struct census *census, pid_t pid,
                                 const struct process_totals *totals)
{
	struct live_process *process = g_new(struct live_process, 1);

	*process = (struct live_process){
		.identity = { .id = (int64_t)totals->id, .pid = pid, .rank = NONE },
		.ranking = ranking__new(pacer__programs(census->pacer), census->searcher,
		                        totals->id, pid),
		.errors = errors__new(),
		.gpus = g_string_new(NULL),
		.threads = integer_map_new(g_free),
	};
	for (int family = 0; family < FAMILIES; family++) {
		process->accuracy.coverage[family] = 1;
		process->rates.calls[family] = NAN;
	}
	g_hash_table_insert(census->by_id, KEY(totals->id), process);
	g_ptr_array_add(census->processes, process);
	return process;
}

/* Sampled calls arrive a window at a time, so their rates go by the time that windows stand for. */
static double seconds_of(const struct census *census, const struct live_process *process,
                         enum family family)
{
	int64_t unborn_ns =
		(int64_t)process->totals.first_seen_ns - (census->time_ns - census->interval_ns);
	int64_t ns = process__is_sampled(process, family) ? census->represented_interval_ns
	                                                  : census->interval_ns;

	return (double)(ns - MAX(unborn_ns, 0)) / NS_PER_S;
}

static void work_out_rates(const struct census *census, struct live_process *process,
                           const struct process_totals *former, const struct accuracy *was)
{
	struct rates *rates = &process->rates;

	for (int family = 0; family < FAMILIES; family++) {
		double seconds = seconds_of(census, process, family);
		double calls = (double)(process->totals.calls[family] - former->calls[family]) /
		               EXACT_WEIGHT;
		double variance = process->accuracy.variance[family] - was->variance[family];

		/* With no window since the last refresh, the last rate stands. */
		if (seconds <= 0)
			continue;
		rates->calls[family] = calls / seconds;
		rates->error_bounds[family] = !process__is_sampled(process, family) ? 0
		                              : calls && variance ? 2 * sqrt(variance) / calls
		                                                  : NAN;
		for (int way = 0; way < DIRECTIONS && family == FAMILY_COPY; way++)
			rates->copied_bytes[way] = (double)(process->totals.copied_bytes[way] -
			                                    former->copied_bytes[way]) /
			                           seconds;
		if (family == FAMILY_SYNC)
			rates->unseen_waiting = fmin(1, (double)(process->accuracy.unseen_wait_ns -
			                                         was->unseen_wait_ns) /
			                                        NS_PER_S / seconds);
	}
	rates->overhead =
		(process->accuracy.overhead_ns - was->overhead_ns) / (double)census->interval_ns;
}

static void take_process(void *context, pid_t pid, const struct process_totals *totals)
{
	struct census *census = context;

	/* It can have ended just as it was being listed. */
	if (kill(pid, 0) && errno == ESRCH) {
		totals__drop_process(pacer__programs(census->pacer), pid);
		return;
	}

	struct live_process *process = g_hash_table_lookup(census->by_id, KEY(totals->id));
	bool is_settled = process && census->time_ns - census->interval_ns >
	                                     (int64_t)totals->image_ns + SETTLING_S * NS_PER_S;

	process = process ?: meet(census, pid, totals);

	struct process_totals former = process->totals;
	struct accuracy was = process->accuracy;

	if (!is_settled)
		identify(process);
	process->totals = *totals;
	process->accuracy = pacer__accuracy(census->pacer, totals->id);
	work_out_rates(census, process, &former, &was);
	g_array_set_size(process->errors, 0);
	process->serious_errors = 0;
	process->is_present = true;
	for (int family = 0; family < FAMILIES; family++)
		census->calls[family] += (double)totals->calls[family] / EXACT_WEIGHT;
}

static int oldest_first(const void *left, const void *right)
{
	return compare_numbers(&(*(struct live_process *const *)left)->identity.id,
	                       &(*(struct live_process *const *)right)->identity.id);
}

static void take_processes(struct census *census)
{
	double former[FAMILIES];

	/* Read first, so that a process that ends meanwhile is missed for once, not counted twice.
	 */
	census->machine = totals__of_machine(pacer__programs(census->pacer));
	for (int family = 0; family < FAMILIES; family++) {
		former[family] = census->calls[family];
		census->calls[family] = (double)census->machine.ended_calls[family] / EXACT_WEIGHT;
	}
	totals__visit_processes(pacer__programs(census->pacer), take_process, census);
	g_ptr_array_sort(census->processes, oldest_first);
	for (int family = 0; family < FAMILIES; family++)
		census->calls[family] = fmax(census->calls[family], former[family]);
	for (guint i = census->processes->len; i--;) {
		struct live_process *process = census->processes->pdata[i];

		if (process->is_present) {
			process->is_present = false;
		} else {
			g_ptr_array_remove_index(census->processes, i);
			g_hash_table_remove(census->by_id, KEY(process->identity.id));
		}
	}
}

static bool is_of_living(void *context, const struct tally_key *key, uint64_t value)
{
	const struct census *census = context;

	return key->process > census->machine.processes_begun ||
	       g_hash_table_contains(census->by_id, KEY(key->process));
}

static bool take_tally(void *context, const struct tally_key *key, uint64_t tally)
{
	struct census *census = context;
	struct live_process *process = g_hash_table_lookup(census->by_id, KEY(key->process));

	if (key->process == WHOLE_MACHINE)
		errors__add(census->errors, census->apis, key, tally);
	else if (!process)
		return is_of_living(census, key, tally);
	else if (key->kind == TALLY_OF_KERNEL)
		return ranking__take(process->ranking, key, tally, process->totals.epoch);
	else
		process->serious_errors += errors__add(process->errors, census->apis, key, tally);
	return true;
}

static void rank_kernels(struct census *census, int name_wait_ms)
{
	int64_t deadline_ns = name_wait_ms ? now_ns() + name_wait_ms * NS_PER_MS : 0;

	FOR_EACH_VALUE(struct live_process, process, census->by_id)
		ranking__ask_for_names(process->ranking, process->totals.epoch);
	for (struct name_request *request;
	     (request = name_searcher__take(census->searcher, deadline_ns));
	     name_request__free(request)) {
		struct live_process *process =
			g_hash_table_lookup(census->by_id, KEY(request->process));

		if (process)
			ranking__take_findings(process->ranking, request);
	}
	FOR_EACH_VALUE(struct live_process, process, census->by_id)
		ranking__finish(process->ranking, seconds_of(census, process, FAMILY_LAUNCH));
}

static void take_threads(struct census *census)
{
	g_autoptr(GArray) threads = totals__threads(pacer__programs(census->pacer));
	guint first = 0;

	g_array_sort(threads, compare_numbers);
	FOR_EACH_VALUE(struct live_process, process, census->by_id)
		process->rates.waiting = process->rates.runnable = process->rates.blocked = NAN;
	for (guint end = 1; end <= threads->len; end++) {
		const struct thread_times *all = (const void *)threads->data;
		struct live_process *process =
			g_hash_table_lookup(census->by_id, KEY(all[first].process));

		if (end < threads->len && all[end].process == all[first].process)
			continue;
		if (process)
			thread_times__take(process, all + first, end - first,
			                   seconds_of(census, process, FAMILY_SYNC));
		first = end;
	}
}

void census__refresh(struct census *census, int name_wait_ms)
{
	struct programs *programs = pacer__programs(census->pacer);
	struct pacer_status status = pacer__status(census->pacer);
	bool sweeps = census__needs_sweep(census);

	census->interval_ns = now_ns() - census->time_ns;
	census->time_ns += census->interval_ns;
	census->represented_interval_ns = status.represented_ns - census->status.represented_ns;
	census->status = status;
	take_processes(census);
	take_threads(census);
	g_array_set_size(census->errors, 0);
	totals__visit_tallies(programs, take_tally, census);
	if (sweeps) {
		totals__visit_allocations(programs, is_of_living, census);
		census->swept_entries = census->machine.ended_entries;
	}
	rank_kernels(census, name_wait_ms);
	gpus__refresh(census);
}

bool census__needs_sweep(struct census *census)
{
	return totals__of_machine(pacer__programs(census->pacer)).ended_entries -
	               census->swept_entries >
	       SWEEP_ENTRIES;
}

int64_t census__allocated_bytes(const struct census *census, const struct live_process *process,
                                bool *is_change)
{
	const struct process_totals *totals = &process->totals;

	*is_change = !totals->began_with_init || (int64_t)totals->image_ns < census->start_ns;
	return totals->has_untracked_memory || process->accuracy.ever_sampled & 1 << FAMILY_MEMORY
	               ? NONE
	               : totals->live_bytes;
}
