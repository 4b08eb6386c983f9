/* Follows threads on and off the CPU. These programs run for every task on the machine. */
#pragma once

#include "bpf/watches.bpf.h"

INLINE void note_rival(struct turn_record *turn, struct task_struct *rival)
{
	if (!rival->pid)
		return;
	turn->rival_pid = visible_pid(rival);
	__builtin_memcpy(turn->rival_name, rival->comm, sizeof(turn->rival_name));
}

INLINE void leave_cpu(struct turn_record *turn, struct task_struct *task, struct task_struct *next,
                      bool is_preempted)
{
	/* We missed its return to the CPU, if it was just then that its watch began. */
	if (turn->left_ns)
		begin_turn(turn, turn->running_ns);
	turn->left_ns = bpf_ktime_get_ns();
	if (!is_preempted && task->__state)
		describe_wait(turn, task, true);
	else if (is_throttled(task))
		turn->header.flags = TURN_THROTTLED;
	else
		note_rival(turn, next);
}

INLINE void return_to_cpu(struct turn_record *turn, struct task_struct *task,
                          struct task_struct *previous)
{
	__u64 now = bpf_ktime_get_ns();
	__u64 its_turn_ns = previous->se.sum_exec_runtime - previous->se.prev_sum_exec_runtime;

	/* Of the tasks that came first and last, the one that took most of the time. */
	if (!turn->rival_name[0] || 2 * its_turn_ns > now - turn->left_ns)
		note_rival(turn, previous);
	end_turn(turn, task, now);
}

SEC("tp_btf/sched_switch")
int on_switch(__u64 *arguments)
{
	struct task_struct *previous = (void *)arguments[1], *next = (void *)arguments[2];
	struct watch *leaving = watch_of(previous), *coming = watch_of(next);

	if (leaving && recording)
		leave_cpu(&leaving->turn, previous, next, arguments[0]);
	if (coming && recording)
		return_to_cpu(&coming->turn, next, previous);
	return 0;
}

/*
 * An interrupt wakes in the name of whichever task it has interrupted. It runs on a stack of its
 * own, unless it came in user mode, and then the task is in no system call.
 */
INLINE bool wakes_by_itself(struct task_struct *task, const void *on_stack)
{
	const struct pt_regs *saved = (void *)bpf_task_pt_regs(task);
	const void *pointers[] = { task->stack, on_stack, saved };
	__u64 addresses[3] = { 0 };
	struct system_call call = { .number = -1 };

	/* The verifier lets us compare only numbers. */
	bpf_probe_read_kernel(addresses, sizeof(addresses), pointers);
	read_system_call(saved, &call);
	return addresses[0] < addresses[1] && addresses[1] < addresses[2] &&
	       (call.number >= 0 || task->flags & PF_KTHREAD);
}

/* It can come before the task has left its CPU. */
SEC("tp_btf/sched_waking")
int on_waking(__u64 *arguments)
{
	struct task_struct *task = (void *)arguments[0];
	struct watch *watch = watch_of(task);

	if (!watch || !recording)
		return 0;

	struct task_struct *waker = bpf_get_current_task_btf();

	watch->turn.woken_ns = bpf_ktime_get_ns();
	watch->turn.waker_tid = wakes_by_itself(waker, arguments) ? visible_tid(waker) : 0;
	if (is_throttled(task))
		watch->turn.header.flags |= TURN_THROTTLED;
	return 0;
}
