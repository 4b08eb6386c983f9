/* Follows fork, exec and exit, so that a child is selected before it first runs. */
#pragma once

#include "bpf/threads.bpf.h"
#include "bpf/watches.bpf.h"

INLINE void inherit_python(__u32 pid, __u32 ppid)
{
	const struct python_process *python = python_of(ppid);

	if (python)
		bpf_map_update_elem(&pythons, &pid, python, BPF_ANY);
	else
		bpf_map_delete_elem(&pythons, &pid);
}

/* A `tp_btf` program is given the tracepoint's arguments as an array. */
SEC("tp_btf/sched_process_fork")
int on_fork(__u64 *arguments)
{
	struct task_struct *parent = (void *)arguments[0], *child = (void *)arguments[1];
	__u32 ppid = visible_pid(parent), pid = visible_pid(child);
	struct selected_process *process = bpf_map_lookup_elem(&selected, &ppid);

	if (pid != ppid && (process || is_in_chosen_cgroup(child))) {
		process = adopt(child, pid, RECORD_FORK,
		                process && (process->has_hit || process->inherits_cuda));
		inherit_python(pid, ppid);
		if (settings.arms_every_process)
			send_alert(ALERT_FORK, pid, BPF_CORE_READ(child, start_time));
	}
	if (process && recording)
		begin_watch(child, pid, bpf_ktime_get_ns());
	return 0;
}

INLINE void settle_calls(struct task_struct *task)
{
	struct thread *thread = bpf_task_storage_get(&threads, task, NULL, 0);

	if (!thread)
		return;
	settle_thread(thread);
	bpf_task_storage_delete(&threads, task);
}

INLINE void retire_thread(struct task_struct *task, __u32 pid)
{
	struct record_header gone = { .type = RECORD_THREAD_EXIT,
		                      .pid = pid,
		                      .tid = visible_tid(task) };
	struct watch *watch = watch_of(task);

	settle_calls(task);
	if (watch && recording)
		end_turn(&watch->turn, task, bpf_ktime_get_ns());
	bpf_task_storage_delete(&watches, task);
	send(&gone, sizeof(gone));
}

/* Read here because a short-lived process is gone before user space could look. */
INLINE __u32 read_cmdline(struct task_struct *task, char *cmdline)
{
	__u64 start = BPF_CORE_READ(task, mm, arg_start);
	__u64 size = BPF_CORE_READ(task, mm, arg_end) - start;

	PIN(size);
	if (size > MAX_CMDLINE_BYTES)
		size = MAX_CMDLINE_BYTES;
	return bpf_probe_read_user(cmdline, size, (void *)start) ? 0 : size;
}

SEC("tp_btf/sched_process_exec")
int on_exec(__u64 *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 pid = visible_pid(task);
	struct selected_process *process = bpf_map_lookup_elem(&selected, &pid);

	if (!process && is_in_chosen_cgroup(task))
		process = adopt(task, pid, RECORD_PROCESS_FOUND, false);
	if (!process)
		return 0;
	settle_calls(task);
	bpf_map_delete_elem(&pythons, &pid);

	struct watch *watch = watch_of(task);

	/* A side thread has now taken the leader's ID. */
	if (watch)
		watch->turn.header.tid = pid;
	*process = (struct selected_process){ .image_ns = bpf_ktime_get_ns() };

	struct process_record *record = reserve_process_record(MAX_CMDLINE_BYTES);

	if (record) {
		describe_process(record, RECORD_EXEC, task, pid);
		record->cmdline_size = read_cmdline(task, record->cmdline);
		submit(record);
	}
	send_alert(ALERT_EXEC, pid, 0);
	return 0;
}

SEC("tp_btf/sched_process_exit")
int on_task_exit(__u64 *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct signal_struct *signal = task->signal;
	bool group_exits = signal->flags & SIGNAL_GROUP_EXIT;
	__u32 pid = visible_pid(task);

	if (!bpf_map_lookup_elem(&selected, &pid))
		return 0;
	retire_thread(task, pid);
	if (signal->live.counter) {
		if (task->pid == task->tgid && !group_exits)
			send_alert(ALERT_LEADER_EXIT, pid, 0);
		return 0;
	}
	/* Several threads can see the count at zero; one of them wins the deletion. */
	if (bpf_map_delete_elem(&selected, &pid))
		return 0;

	struct process_record *record = reserve_process_record(0);

	if (record) {
		describe_process(record, RECORD_EXIT, task, pid);
		record->header.result =
			group_exits ? signal->group_exit_code : task->group_leader->exit_code;
		submit(record);
	}
	send_alert(ALERT_EXIT, pid, 0);
	return 0;
}
