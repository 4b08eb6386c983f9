#include "user/live/thread_times.h"

#include <math.h>

static uint64_t growth(uint64_t now, uint64_t before)
{
	return now > before ? now - before : 0;
}

static struct thread_times change_of(const struct thread_times *now,
                                     const struct thread_times *before)
{
	/* A new thread can have an old one's ID. */
	if (!before || before->watched_ns > now->watched_ns)
		return *now;
	return (struct thread_times){
		.tid = now->tid,
		.has_run_delay = now->has_run_delay,
		.launches = growth(now->launches, before->launches),
		.watched_ns = growth(now->watched_ns, before->watched_ns),
		.waited_ns = growth(now->waited_ns, before->waited_ns),
		.busy_in_wait_ns = growth(now->busy_in_wait_ns, before->busy_in_wait_ns),
		.running_ns = growth(now->running_ns, before->running_ns),
		.runnable_ns = growth(now->runnable_ns, before->runnable_ns),
	};
}

void thread_times__take(struct live_process *process, const struct thread_times *threads,
                        size_t count, double wait_seconds)
{
	g_autoptr(GHashTable) former = g_steal_pointer(&process->threads);
	struct thread_times launcher = { 0 };
	uint64_t waited_ns = 0;

	process->threads = integer_map_new(g_free);
	for (const struct thread_times *thread = threads; thread < threads + count; thread++) {
		struct thread_times change =
			change_of(thread, g_hash_table_lookup(former, KEY(thread->tid)));

		if (!launcher.tid || change.launches > launcher.launches ||
		    (change.launches == launcher.launches &&
		     (pid_t)change.tid == process->launching_tid))
			launcher = change;
		waited_ns = MAX(waited_ns, change.waited_ns);
		g_hash_table_insert(process->threads, KEY(thread->tid),
		                    g_memdup2(thread, sizeof(*thread)));
	}

	/* Sleeping in a sync is waiting for the GPU, and does not count as blocked too. */
	uint64_t blocked_ns = growth(launcher.watched_ns,
	                             launcher.running_ns + launcher.runnable_ns +
	                                     growth(launcher.waited_ns, launcher.busy_in_wait_ns));

	process->launching_tid = (pid_t)launcher.tid;
	process->times.waited_ns += (int64_t)waited_ns;
	if (wait_seconds > 0)
		process->rates.waiting = fmin(1, (double)waited_ns / NS_PER_S / wait_seconds);
	if (!launcher.has_run_delay || !launcher.watched_ns)
		return;
	process->times.watched_ns += (int64_t)launcher.watched_ns;
	process->times.runnable_ns += (int64_t)launcher.runnable_ns;
	process->times.blocked_ns += (int64_t)blocked_ns;
	process->rates.runnable =
		fmin(1, (double)launcher.runnable_ns / (double)launcher.watched_ns);
	process->rates.blocked = (double)blocked_ns / (double)launcher.watched_ns;
}
