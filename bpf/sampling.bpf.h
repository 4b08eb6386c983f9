/* Stacks that no call asks for: CPU samples, long waits, and snapshots. No thread is stopped. */
#pragma once

#include "bpf/stacks.bpf.h"
#include "bpf/threads.bpf.h"
#include "bpf/watches.bpf.h"

enum {
	LONG_WAIT_NS = 2000000
};

/* Of the snapshot that is being taken, or 0. */
__u64 snapshot_ns;

INLINE void send_kernel_frames(void *context, const struct taking *taking)
{
	struct kernel_piece *piece = reserve_piece(taking, PIECE_KERNEL_FRAMES, sizeof(*piece));

	if (!piece)
		return;
	piece->size = bpf_get_stack(context, piece->addresses, sizeof(piece->addresses), 0);
	submit(piece);
}

INLINE bool owes_snapshot(const struct watch *watch)
{
	return watch && snapshot_ns && watch->stack_of_snapshot_ns != snapshot_ns;
}

/* A running thread's registers are in its CPU, so a snapshot of it needs an interrupt too. */
SEC("perf_event")
int on_tick(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct taking taking = { .header.purpose = bpf_get_attach_cookie(context) };

	keep_own_stack(context, &no_tick_programs);
	if (!recording || !task->pid)
		return 0;
	taking.pid = visible_pid(task);
	if (taking.header.purpose == STACK_OF_SNAPSHOT) {
		struct watch *watch = watch_of(task);

		if (!owes_snapshot(watch))
			return 0;
		taking.header.time_ns = watch->stack_of_snapshot_ns = snapshot_ns;
	} else {
		if (!bpf_map_lookup_elem(&selected, &taking.pid))
			taking.flags = STACK_OF_STRANGER;
		if (taking.flags && !settings.samples_all)
			return 0;
		taking.header.time_ns = bpf_ktime_get_ns();
	}
	taking.header.tid = visible_tid(task);
	send_kernel_frames(context, &taking);
	take_current_stack(&taking);
	return 0;
}

SEC("iter/task")
int snapshot_states(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	const struct watch *watch = task ? watch_of(task) : NULL;

	if (!watch)
		return 0;

	struct turn_record state = { .header = watch->turn.header };
	struct thread *thread = bpf_task_storage_get(&threads, task, NULL, 0);
	const struct open_call *open = thread ? innermost_call(thread) : NULL;

	describe_present(&state, task, snapshot_ns);
	state.header.type = RECORD_SNAPSHOT;
	state.header.result = open ? open->record.header.api : NO_API;
	__builtin_memcpy(state.name, task->comm, sizeof(state.name));
	if (!send(&state, sizeof(state)))
		count(&lost_turns);
	return 0;
}

INLINE __u64 switches_of(struct task_struct *task)
{
	return BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw);
}

/*
 * Nobody knows that a wait will be long when it begins, so this looks in from outside, and the
 * thread pays nothing. It writes a byte for each stack: 1 if taken, 0 if still owed.
 */
SEC("iter.s/task")
int take_waiting_stacks(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct watch *watch = task ? watch_of(task) : NULL;

	if (!watch || !recording)
		return 0;

	struct taking taking = { .header.tid = watch->turn.header.tid,
		                 .pid = watch->turn.header.pid };
	__u64 switches = switches_of(task), left_ns = watch->turn.left_ns;
	__u64 *taken = &watch->stack_of_wait_ns;
	__u8 is_taken = false;

	if (owes_snapshot(watch)) {
		taking.header.purpose = STACK_OF_SNAPSHOT;
		taking.header.time_ns = snapshot_ns;
		taken = &watch->stack_of_snapshot_ns;
	} else if (settings.traces_scheduler && watch->turn.header.flags & TURN_BLOCKED &&
	           left_ns != *taken && bpf_ktime_get_ns() - left_ns > LONG_WAIT_NS) {
		taking.header.purpose = STACK_OF_WAIT;
		taking.header.time_ns = left_ns;
	} else {
		return 0;
	}
	if (!task->on_cpu && has_room_for_stack()) {
		send_user_pieces(task, false, &taking);
		/* A thread that has run meanwhile has left pieces that do not fit together. */
		is_taken = !BPF_CORE_READ(task, on_cpu) && switches_of(task) == switches;
	}
	if (is_taken) {
		send_end_piece(task, &taking);
		*taken = taking.header.time_ns;
	}
	bpf_seq_write(context->meta->seq, &is_taken, sizeof(is_taken));
	return 0;
}
