/* What we keep for every thread of a selected process: the turn that it is in. */
#pragma once

#include "bpf/python.bpf.h"
#include "bpf/selection.bpf.h"

enum {
	MAX_FILES = 1 << 20
};

struct watch {
	struct turn_record turn;
	__u64 syscall_ns;       /* with `-t osrt`: when the system call that it is in began */
	__u64 stack_of_wait_ns; /* the latest wait, and snapshot, that have their stacks */
	__u64 stack_of_snapshot_ns;
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct watch);
} watches SEC(".maps");

const volatile __u8 syscall_subjects[MAX_SYSCALLS];

__u64 lost_turns;

/* Most tasks on a machine are not ours, and have no storage at all. */
INLINE struct watch *watch_of(struct task_struct *task)
{
	return task->bpf_storage ? bpf_task_storage_get(&watches, task, NULL, 0) : NULL;
}

/* Turns give way to calls: they may use only half of the ring. */
INLINE void send_minor(void *record, const __u32 size, __u64 *lost)
{
	if (bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) > RECORD_RING_BYTES / 2 ||
	    !send(record, size))
		count(lost);
}

INLINE void describe_file(struct turn_record *turn, struct task_struct *task, __u32 fd)
{
	struct fdtable *table = BPF_CORE_READ(task, files, fdt);
	struct file *file = NULL;

	if (fd >= MAX_FILES || fd >= BPF_CORE_READ(table, max_fds) ||
	    bpf_probe_read_kernel(&file, sizeof(void *), BPF_CORE_READ(table, fd) + fd) || !file)
		return;
	turn->file_mode = BPF_CORE_READ(file, f_inode, i_mode);
	turn->file_device = BPF_CORE_READ(file, f_inode, i_rdev);
	bpf_probe_read_kernel_str(turn->file_name, sizeof(turn->file_name),
	                          BPF_CORE_READ(file, f_path.dentry, d_name.name));
}

/* From its saved registers: programs on system calls would slow the whole machine. */
INLINE void describe_wait(struct turn_record *turn, struct task_struct *task, const bool is_current)
{
	struct system_call call = { 0 };
	__u32 fd;

	read_system_call((void *)bpf_task_pt_regs(task), &call);
	turn->header.flags = TURN_BLOCKED;
	turn->header.api = NO_SYSCALL;
	if (task->__state & (TASK_STOPPED | TASK_TRACED | TASK_FROZEN) ||
	    BPF_CORE_READ_BITFIELD(task, frozen))
		turn->header.flags |= TURN_STOPPED;
	if (task->flags & PF_MEMALLOC)
		turn->header.flags |= TURN_RECLAIMS;
	if (task->flags & PF_IO_WORKER)
		turn->header.flags |= TURN_HAS_NO_CAUSE;

	__u64 number = call.number;

	PIN(number);
	if (number >= MAX_SYSCALLS)
		return;
	turn->header.api = number;

	enum syscall_subject subject = syscall_subjects[number];

	if (subject == SUBJECT_FILE) {
		describe_file(turn, task, call.first);
	} else if (subject == SUBJECT_POLL_LIST && is_current && (__u32)call.second == 1 &&
	           !bpf_probe_read_user(&fd, sizeof(fd), (void *)call.first)) {
		describe_file(turn, task, fd);
	} else if (subject == SUBJECT_FUTEX) {
		const struct python_process *python = python_of(turn->header.pid);

		if (python && call.first - python->runtime < python->runtime_size)
			turn->header.flags |= TURN_AWAITS_GIL;
	}
}

/* From Linux 6.18 a task in a throttled cgroup runs on until it leaves the kernel. */
INLINE bool is_throttled(struct task_struct *task)
{
	if (bpf_core_field_exists(task->throttled))
		return task->throttled;
	return bpf_core_field_exists(((struct cfs_rq *)0)->throttle_count) &&
	       task->se.cfs_rq->throttle_count;
}

INLINE void begin_turn(struct turn_record *turn, __u64 time_ns)
{
	turn->header = (struct record_header){ .type = RECORD_TURN,
		                               .pid = turn->header.pid,
		                               .tid = turn->header.tid };
	turn->running_ns = time_ns;
	turn->left_ns = 0;
	turn->woken_ns = 0;
	turn->rival_pid = 0;
	turn->rival_name[0] = '\0';
	turn->file_mode = 0;
}

/* For a task that we did not see get into its state. */
INLINE void describe_present(struct turn_record *turn, struct task_struct *task, __u64 time_ns)
{
	begin_turn(turn, time_ns);
	if (task->on_cpu)
		return;
	turn->left_ns = time_ns;
	if (task->__state & ~(TASK_NEW | TASK_WAKING))
		describe_wait(turn, task, false);
	else if (is_throttled(task))
		turn->header.flags = TURN_THROTTLED;
}

INLINE void begin_watch(struct task_struct *task, __u32 pid, __u64 time_ns)
{
	struct watch *watch =
		bpf_task_storage_get(&watches, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (!watch) {
		count(&lost_turns);
		return;
	}
	watch->turn.header.pid = pid;
	watch->turn.header.tid = visible_tid(task);
	describe_present(&watch->turn, task, time_ns);
}

INLINE void end_turn(struct turn_record *turn, struct task_struct *task, __u64 time_ns)
{
	turn->end_ns = time_ns;
	__builtin_memcpy(turn->name, task->comm, sizeof(turn->name));
	if (settings.traces_scheduler && turn->running_ns)
		send_minor(turn, sizeof(*turn), &lost_turns);
	begin_turn(turn, time_ns);
}

/* For the threads that were there before their process was selected. */
SEC("iter/task")
int watch_threads(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;

	if (!task || task->flags & PF_EXITING || watch_of(task))
		return 0;

	__u32 pid = visible_pid(task);

	if (bpf_map_lookup_elem(&selected, &pid))
		begin_watch(task, pid, bpf_ktime_get_ns());
	return 0;
}

/* When recording has stopped. */
SEC("iter/task")
int end_turns(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct watch *watch = task ? watch_of(task) : NULL;

	if (watch) {
		watch->turn.header.flags |= TURN_IS_UNFINISHED;
		end_turn(&watch->turn, task, stop_ns);
	}
	return 0;
}

/* The same while recording goes on, so it changes nothing. */
SEC("iter/task")
int list_turns(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	const struct watch *watch = task ? watch_of(task) : NULL;

	if (!watch || !settings.traces_scheduler)
		return 0;

	struct turn_record turn = watch->turn;

	turn.header.flags |= TURN_IS_UNFINISHED;
	turn.end_ns = bpf_ktime_get_ns();
	__builtin_memcpy(turn.name, task->comm, sizeof(turn.name));
	if (turn.running_ns)
		bpf_seq_write(context->meta->seq, &turn, sizeof(turn));
	return 0;
}
