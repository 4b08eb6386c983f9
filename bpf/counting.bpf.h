/* The programs of `top` and `serve`. They add to totals, and send no record of any call. */
#pragma once

#include "bpf/cookies.bpf.h"
#include "bpf/tallies.bpf.h"

enum {
	MIN_ALARM_INTERVAL_NS = 5000000
};

/* The timed call that a thread is in. */
struct counted_call {
	__u64 start_ns; /* 0 if there is none */
	__u64 until_ns; /* the end of its window, if it has one */
	__u64 busy_ns;  /* the thread's, at the start */
	__u64 sleeps;   /* the same */
	__u64 slots[SLOT_TOTAL];
	__u32 weight;
	__u16 api;
	__u8 is_wait;
};

struct counted_thread {
	__u32 pid;
	__u32 failure_seen;
	__u64 last_hit_ns;
	struct counted_call open;
	struct thread_times times;
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct counted_thread);
} counted_threads SEC(".maps");

/* By a process's id, a bit for each family. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 256);
	__type(key, __u64);
	__type(value, __u32);
} private_links SEC(".maps");

struct window window;
__u32 family_serials[FAMILIES];
/* A trap uses up this much of a process's time at the budget's rate. */
__u64 trap_price_ns;
/* User space is woken when a process has spent this much ahead of time. */
__u64 burst_ns;
__u64 alarm_ns;

INLINE bool has_private_link(const struct process_totals *process, __u32 family)
{
	const __u64 id = process->id; /* old verifiers take no key from a function's argument */
	const __u32 *families = bpf_map_lookup_elem(&private_links, &id);

	return families && *families >> family & 1;
}

INLINE void charge_trap(struct process_totals *process, __u32 pid, __u64 now, bool can_be_stopped)
{
	if (__sync_fetch_and_add(&process->traps, 1) % TRAPS_PER_CHECK || !can_be_stopped)
		return;
	if (process->paid_until_ns < now)
		process->paid_until_ns = now;
	process->paid_until_ns += TRAPS_PER_CHECK * trap_price_ns;
	if (process->paid_until_ns - now <= burst_ns)
		return;
	process->paid_until_ns = now;
	process->alarms++;
	if (now - alarm_ns < MIN_ALARM_INTERVAL_NS)
		return;
	alarm_ns = now;
	send_alert(ALERT_OVERSPENT, pid, 0);
}

/* One trap can run several links. This gives the weight of the one that counts, and 0 for others.
 */
__noinline __u32 weigh_hit(struct process_totals *process, __u32 pid, __u32 generation,
                           __u32 family, __u64 now)
{
	enum link_kind kind = generation % (1 << LINK_KIND_BITS);
	__u32 serial = generation >> LINK_KIND_BITS;
	__u64 index = family;

	if (!process ||
	    (kind >= LINK_WINDOW && has_private_link(process, family) != (kind == LINK_PRIVATE)))
		return 0;
	charge_trap(process, pid, now, kind != LINK_SHARED);
	PIN(index);
	if (kind == LINK_SHARED || index >= FAMILIES)
		return EXACT_WEIGHT;
	if (kind != LINK_WINDOW)
		return serial == family_serials[index] ? EXACT_WEIGHT : 0;
	/* Through tracefs all windows share one event, so they cannot overlap. */
	if (now >= window.open_ns && now < window.close_ns &&
	    (serial == window.serial || !settings.has_multi_links))
		return window.weight;
	count(&process->stray_traps);
	return 0;
}

INLINE __u64 run_delay_of(struct task_struct *task)
{
	return bpf_core_field_exists(task->sched_info) ? task->sched_info.run_delay : 0;
}

INLINE __u64 busy_time_of(struct task_struct *task)
{
	return task->se.sum_exec_runtime + run_delay_of(task);
}

/* The thread is taken to have been as busy in the part that counts as in the whole wait. */
INLINE void credit_wait(struct thread_times *times, const struct counted_call *call,
                        struct task_struct *task, __u64 now)
{
	__u64 end_ns = call->until_ns && call->until_ns < now ? call->until_ns : now;
	__u64 waited_ns = weigh(end_ns - call->start_ns, call->weight);
	/* The scheduler's count of a thread that has not slept is up to a tick behind. */
	__u64 busy_ns = task->nvcsw == call->sleeps ? now - call->start_ns + 1
	                                            : busy_time_of(task) - call->busy_ns;

	times->waited_ns += waited_ns;
	times->busy_in_wait_ns += waited_ns * ((busy_ns << 8) / (now - call->start_ns + 1)) >> 8;
}

INLINE void keep_slots(__u64 slots[SLOT_TOTAL], const struct pt_regs *registers,
                       union site_cookie site, const struct api_spec *spec, __u32 family)
{
	__u64 arguments[SITE_MAX_ARGUMENTS] = { 0 };

	/* None of the arguments that we count by is on the stack in a launch. */
	read_arguments(registers, entry_stack_pointer(registers, site),
	               family == FAMILY_LAUNCH ? 0 : spec->stack_arguments, arguments);
	pick_slots(slots, spec, arguments);
}

INLINE __u64 size_of_copy(const __u64 slots[SLOT_TOTAL], const struct api_spec *spec,
                          const struct tally_spec *tally)
{
	if (!tally->dimensions)
		return tally->is_v1 ? (__u32)slots[SLOT_SIZE] : slots[SLOT_SIZE];
	return size_of_batch(slots[SLOT_BLOB] + tally->extent_offset,
	                     spec->traits & API_BLOB_IS_ARRAY ? slots[SLOT_COUNT] : 1,
	                     spec->blob_size, tally->dimensions);
}

/* What is known from the arguments alone. */
INLINE void tally_entry(struct process_totals *process, struct counted_thread *thread,
                        const struct api_spec *spec, const struct tally_spec *tally, __u32 weight)
{
	__u64 *slots = thread->open.slots;
	__u64 family = tally->family, direction = tally->direction;

	if (tally->effect == TALLY_INIT && !process->has_called)
		process->began_with_init = true;
	process->has_called = true;
	PIN(family);
	if (family < FAMILIES)
		add(&process->calls[family], weight);
	if (tally->family <= FAMILY_GRAPH_LAUNCH)
		thread->times.launches += weight;
	if (tally->family == FAMILY_LAUNCH) {
		struct tally_key key = key_of_kernel(process, slots[SLOT_SUBJECT]);

		add_tally(process, &key, weight);
	} else if (tally->family == FAMILY_COPY) {
		__u64 bytes = weigh(size_of_copy(slots, spec, tally), weight);

		PIN(direction);
		if (direction < DIRECTIONS)
			add(&process->copied_bytes[direction], bytes);
	} else if (tally->effect == TALLY_FREE) {
		/* Before the driver can give the address to another thread. */
		slots[SLOT_SIZE] = remove_allocation(process, slots[SLOT_SUBJECT]);
	} else if (tally->effect >= TALLY_UNLOAD) {
		__sync_fetch_and_add(&process->epoch, 1);
		process->has_untracked_memory |=
			tally->effect == TALLY_RESET && process->live_bytes;
	}
}

INLINE __u64 read_output(__u64 address)
{
	__u64 value = 0;

	bpf_probe_read_user(&value, sizeof(value), (void *)address);
	return value;
}

INLINE void tally_exit(struct process_totals *process, const __u64 slots[SLOT_TOTAL],
                       const struct api_spec *spec, const struct tally_spec *tally, __s32 result)
{
	if (tally->effect == TALLY_FREE && result && slots[SLOT_SIZE])
		add_allocation(process, slots[SLOT_SUBJECT], slots[SLOT_SIZE]);
	if (result)
		return;
	if (tally->effect == TALLY_ALLOCATION)
		add_allocation(process, read_output(slots[SLOT_SUBJECT]),
		               spec->outputs & 1 << SLOT_SIZE
		                       ? read_output(slots[SLOT_SIZE]) * slots[SLOT_COUNT]
		                       : slots[SLOT_SIZE]);
	else if (tally->effect == TALLY_NAME)
		keep_name(process, read_output(slots[SLOT_SUBJECT]), slots[SLOT_BLOB]);
	else if (tally->effect == TALLY_NAME_OF_KERNEL)
		share_name(process, read_output(slots[SLOT_SUBJECT]), slots[SLOT_OTHER]);
}

/* What is known of one hit. */
struct hit {
	struct task_struct *task;
	struct counted_thread *thread;
	struct process_totals *process;
	const struct api_spec *spec;
	const struct tally_spec *tally;
	union site_cookie site;
	__u64 now;
	__u32 weight;
};

INLINE bool is_wait(const struct tally_spec *tally)
{
	return tally->is_timed && (tally->family == FAMILY_SYNC || tally->family == FAMILY_COPY);
}

INLINE bool is_in_window(const struct hit *hit)
{
	return hit->site.generation % (1 << LINK_KIND_BITS) == LINK_WINDOW;
}

INLINE void count_entry(const struct hit *hit, const struct pt_regs *registers)
{
	struct counted_call *open = &hit->thread->open;

	open->start_ns = 0;
	keep_slots(open->slots, registers, hit->site, hit->spec, hit->tally->family);
	tally_entry(hit->process, hit->thread, hit->spec, hit->tally, hit->weight);
	if (guard_turns_back(registers, hit->site)) {
		add_error(hit->process, hit->site.api, hit->site.guard_result);
	} else if (hit->site.role == SITE_ENTRY) {
		open->start_ns = hit->now;
		open->until_ns = is_in_window(hit) ? window.close_ns : 0;
		open->busy_ns = busy_time_of(hit->task);
		open->sleeps = hit->task->nvcsw;
		open->weight = hit->weight;
		open->api = hit->site.api;
		open->is_wait = is_wait(hit->tally);
	}
}

INLINE void count_exit(const struct hit *hit, __s32 result)
{
	struct counted_thread *thread = hit->thread;
	struct counted_call *open = &thread->open;
	__u64 family = hit->tally->family;

	/* Not every export has an error site. */
	if (result && !is_in_window(hit)) {
		add_error(hit->process, hit->site.api, result);
		thread->failure_seen = hit->site.api;
	}
	if (open->start_ns && open->api == hit->site.api) {
		if (open->is_wait)
			credit_wait(&thread->times, open, hit->task, hit->now);
		PIN(family);
		if (family < FAMILIES)
			add_latency(&hit->process->latencies[family], hit->now - open->start_ns,
			            open->weight);
		tally_exit(hit->process, open->slots, hit->spec, hit->tally, result);
	} else if (is_in_window(hit) && is_wait(hit->tally) &&
	           thread->last_hit_ns < window.open_ns) {
		/* It began before the window did. */
		thread->times.waited_ns += weigh(hit->now - window.open_ns, hit->weight);
	}
	open->start_ns = 0;
}

INLINE struct counted_thread *meet_counted_thread(struct task_struct *task)
{
	__u32 pid = visible_pid(task);
	const struct selected_process *selection = select_cuda_user(task, pid);

	/* gpbpf measures the cost of a trap on itself. */
	if (!selection && pid != settings.own_pid) {
		note_neighbour(pid);
		return NULL;
	}

	struct process_totals *process =
		begin_totals(task, pid, selection ? selection->image_ns : 0);
	struct counted_thread *thread =
		bpf_task_storage_get(&counted_threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (!process || !thread) {
		count(&lost_tallies);
		return NULL;
	}
	if (neighbour_seen && !process->traps)
		send_alert(ALERT_FIRST_HIT, pid, 0);
	thread->pid = pid;
	thread->failure_seen = NO_API;
	thread->times.process = process->id;
	thread->times.tid = visible_tid(task);
	/* These three hold their starting values. */
	thread->times.watched_ns = bpf_ktime_get_ns();
	thread->times.running_ns = task->se.sum_exec_runtime;
	thread->times.runnable_ns = run_delay_of(task);
	return thread;
}

SEC("uprobe")
int count_site(struct pt_regs *registers)
{
	struct hit hit = { bpf_get_current_task_btf() };

	keep_own_stack(registers, &no_site_programs);
	if (!identify_site(registers, hit.task, &hit.site))
		return 0;

	__u32 api = hit.site.api;

	hit.thread = bpf_task_storage_get(&counted_threads, hit.task, NULL, 0)
	                     ?: meet_counted_thread(hit.task);
	hit.spec = spec_of(api);
	hit.tally = bpf_map_lookup_elem(&tally_specs, &api);
	if (!hit.thread || !hit.spec || !hit.tally)
		return 0;
	hit.process = bpf_map_lookup_elem(&totals, &hit.thread->pid);
	if (!hit.process)
		return 0;
	hit.now = bpf_ktime_get_ns();
	hit.weight = weigh_hit(hit.process, hit.thread->pid, hit.site.generation, hit.tally->family,
	                       hit.now);
	if (!hit.weight)
		return 0;

	struct counted_call *open = &hit.thread->open;

	/* Its window closed before it ended. */
	if (open->start_ns && open->until_ns && open->until_ns <= hit.now) {
		if (open->is_wait)
			credit_wait(&hit.thread->times, open, hit.task, hit.now);
		open->start_ns = 0;
	}
	if (hit.site.role == SITE_ERROR) {
		if (hit.thread->failure_seen != api)
			add_error(hit.process, api, read_result(registers, hit.site));
		hit.thread->failure_seen = NO_API;
		return 0;
	}
	hit.thread->failure_seen = NO_API;
	if (hit.tally->family != NO_FAMILY)
		__sync_fetch_and_add(&hit.process->hits[hit.tally->meter], 1);
	if (hit.site.role == SITE_EXIT)
		count_exit(&hit, read_result(registers, hit.site));
	else
		count_entry(&hit, registers);
	hit.thread->last_hit_ns = hit.now;
	return 0;
}

SEC("tp_btf/sched_process_exec")
int count_exec(__u64 *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 pid = visible_pid(task);

	if (!bpf_map_delete_elem(&selected, &pid)) {
		bpf_task_storage_delete(&counted_threads, task);
		end_totals(pid);
	}
	return 0;
}

SEC("tp_btf/sched_process_exit")
int count_exit_of_task(__u64 *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 pid = visible_pid(task);
	struct process_totals *process = bpf_map_lookup_elem(&totals, &pid);

	if (!task->signal->live.counter && !bpf_map_delete_elem(&selected, &pid))
		end_totals(pid);
	else if (process && task->pid == task->tgid && !(task->signal->flags & SIGNAL_GROUP_EXIT))
		process->has_lost_leader = true;
	return 0;
}

/* The scheduler keeps these times anyway, so we need no program on it. */
SEC("iter/task")
int list_thread_times(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	const struct counted_thread *thread =
		task && task->bpf_storage ? bpf_task_storage_get(&counted_threads, task, NULL, 0)
					  : NULL;

	if (!thread)
		return 0;

	struct thread_times times = thread->times;
	struct counted_call open = thread->open;

	if (open.start_ns && open.is_wait)
		credit_wait(&times, &open, task, bpf_ktime_get_ns());
	times.watched_ns = bpf_ktime_get_ns() - times.watched_ns;
	times.running_ns = task->se.sum_exec_runtime - times.running_ns;
	times.runnable_ns = run_delay_of(task) - times.runnable_ns;
	times.has_run_delay = bpf_core_field_exists(task->sched_info);
	bpf_seq_write(context->meta->seq, &times, sizeof(times));
	return 0;
}
