/* Which processes are traced, and what they are called in gpbpf's PID namespace. */
#pragma once

#include "bpf/rings.bpf.h"

enum {
	MAX_CGROUP_HIERARCHIES = 20,
	MAX_CGROUP_DEPTH = 32,
};

const volatile struct settings settings;

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_PROCESSES);
	__type(key, __u32);
	__type(value, struct selected_process);
} selected SEC(".maps");

/* The PIDs that the user named, until they are adopted. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_PROCESSES);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, __u32);
	__type(value, __u8);
} roots SEC(".maps");

/* Found by find_own_level(), before any other program is attached. */
__u32 own_pid_level;
__u64 own_memory;
__u64 adoptions;
bool neighbour_seen;

INLINE struct upid *upid_at(struct pid *pid, __u32 level)
{
	return (void *)pid + bpf_core_field_offset(struct pid, numbers) +
	       (__u64)level * bpf_core_type_size(struct upid);
}

/* 0 for a task that our PID namespace cannot see. */
INLINE __u32 visible_tid(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid *upid = upid_at(pid, own_pid_level);

	if (BPF_CORE_READ(pid, level) < own_pid_level ||
	    BPF_CORE_READ(upid, ns, ns.inum) != settings.pid_namespace)
		return 0;
	return BPF_CORE_READ(upid, nr);
}

INLINE __u32 visible_pid(struct task_struct *task)
{
	return visible_tid(BPF_CORE_READ(task, group_leader));
}

/* Also true of the helpers that attach and detach for us. */
INLINE bool is_gpbpf(struct task_struct *task)
{
	return (__u64)BPF_CORE_READ(task, mm) == own_memory;
}

INLINE __u32 innermost_pid(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, group_leader, thread_pid);
	struct upid *upid = upid_at(pid, BPF_CORE_READ(pid, level));

	return BPF_CORE_READ(upid, nr);
}

INLINE struct cgroup *cgroup_in_hierarchy(struct task_struct *task)
{
	struct list_head *head = (void *)BPF_CORE_READ(task, cgroups) +
	                         bpf_core_field_offset(struct css_set, cgrp_links);
	struct list_head *node = head;

	for (int i = 0; i < MAX_CGROUP_HIERARCHIES; i++) {
		node = BPF_CORE_READ(node, next);
		if (node == head)
			break;

		struct cgrp_cset_link *link =
			(void *)node - bpf_core_field_offset(struct cgrp_cset_link, cgrp_link);
		struct cgroup *cgroup = BPF_CORE_READ(link, cgrp);

		if ((__u32)BPF_CORE_READ(cgroup, root, hierarchy_id) == settings.cgroup_hierarchy)
			return cgroup;
	}
	return NULL;
}

INLINE bool is_in_chosen_cgroup(struct task_struct *task)
{
	if (settings.kind != SELECT_CGROUP)
		return false;

	struct cgroup *cgroup = cgroup_in_hierarchy(task);

	for (int i = 0; i < MAX_CGROUP_DEPTH && cgroup; i++) {
		if (BPF_CORE_READ(cgroup, kn, id) == settings.cgroup_id)
			return true;
		cgroup = (void *)BPF_CORE_READ(cgroup, self.parent);
	}
	return false;
}

INLINE void describe_process(struct process_record *record, enum record_type type,
                             struct task_struct *task, __u32 pid)
{
	struct task_struct *leader = BPF_CORE_READ(task, group_leader);

	*record = (struct process_record){
		.header = { .type = type, .pid = pid, .tid = pid },
		.time_ns = bpf_ktime_get_ns(),
		.ppid = visible_pid(BPF_CORE_READ(leader, real_parent)),
		.ns_pid = innermost_pid(task),
		.host_pid = BPF_CORE_READ(task, tgid),
		.execed = !(BPF_CORE_READ(leader, flags) & PF_FORKNOEXEC),
	};
	BPF_CORE_READ_STR_INTO(&record->name, leader, comm);
}

INLINE struct process_record *reserve_process_record(__u32 cmdline_room)
{
	struct process_record *record =
		bpf_ringbuf_reserve(&records, sizeof(*record) + cmdline_room, 0);

	if (!record)
		count(&lost_process_records);
	return record;
}

/* Selects a process and announces it, unless someone else just has. */
INLINE struct selected_process *adopt(struct task_struct *task, __u32 pid, enum record_type type,
                                      bool inherits_cuda)
{
	struct selected_process fresh = {
		.image_ns = BPF_CORE_READ(task, group_leader, start_time),
		.inherits_cuda = inherits_cuda,
	};

	if (!pid || is_gpbpf(task) || !BPF_CORE_READ(task, signal, live.counter) ||
	    BPF_CORE_READ(task, flags) & PF_KTHREAD)
		return NULL;
	if (!bpf_map_update_elem(&selected, &pid, &fresh, BPF_NOEXIST) && !settings.keeps_totals) {
		struct process_record *record = reserve_process_record(0);

		count(&adoptions);
		if (record) {
			describe_process(record, type, task, pid);
			record->time_ns = fresh.image_ns;
			submit(record);
		}
	}

	struct selected_process *process = bpf_map_lookup_elem(&selected, &pid);

	if (!process)
		count(&refused_processes);
	return process;
}

/* For a task that uses CUDA, or is about to: `-a` wants no others. */
INLINE struct selected_process *select_cuda_user(struct task_struct *task, __u32 pid)
{
	struct selected_process *process = bpf_map_lookup_elem(&selected, &pid);

	if (!process && (settings.kind == SELECT_ALL || is_in_chosen_cgroup(task)))
		process = adopt(task, pid, RECORD_PROCESS_FOUND, false);
	return process;
}

INLINE void note_neighbour(__u32 pid)
{
	if (neighbour_seen || pid == settings.own_pid)
		return;
	neighbour_seen = true;
	send_alert(ALERT_NEIGHBOUR, pid, 0);
}

SEC("raw_tp")
int find_own_level(void *context)
{
	struct task_struct *task = (void *)bpf_get_current_task();

	own_pid_level = BPF_CORE_READ(task, thread_pid, level);
	own_memory = (__u64)BPF_CORE_READ(task, mm);
	return 0;
}

/* Run until it adopts no more, it finds the named processes and all their descendants. */
SEC("iter/task")
int adopt_existing(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;

	if (!task || task->pid != task->tgid)
		return 0;

	__u32 pid = visible_pid(task), ppid = visible_pid(task->real_parent);

	if (!bpf_map_delete_elem(&roots, &pid) || bpf_map_lookup_elem(&selected, &ppid) ||
	    is_in_chosen_cgroup(task))
		adopt(task, pid, RECORD_PROCESS_FOUND, false);
	return 0;
}
