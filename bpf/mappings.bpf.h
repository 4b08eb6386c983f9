/* Lists the processes that have a libcuda mapped, with the inode that probes would bind to. */
#pragma once

#include "bpf/selection.bpf.h"
#include "bpf/tallies.bpf.h"

#define DRIVER_NAME "libcuda.so"

/* The drivers in use, which `--libcuda` lets have any name. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_DRIVERS);
	__type(key, __u64);
	__type(value, __u8);
} driver_inodes SEC(".maps");

/* When set, list only gpbpf's own mapping at this address. */
__u64 own_mapping;
/* When set, list the mappings of this inode and no drivers. */
__u64 sought_inode;

INLINE bool is_driver(struct file *file, __u64 inode)
{
	char name[sizeof(DRIVER_NAME)] = { 0 };

	if (sought_inode)
		return inode == sought_inode;
	if (bpf_map_lookup_elem(&driver_inodes, &inode))
		return true;
	bpf_probe_read_kernel_str(name, sizeof(name),
	                          BPF_CORE_READ(file, f_path.dentry, d_name.name));
#pragma unroll
	for (unsigned int i = 0; i < sizeof(name); i++)
		if (name[i] != DRIVER_NAME[i])
			return false;
	return true;
}

/* A child that only inherited the mapping, as a data loader does, counts from its first call. */
INLINE bool select_mapper(struct task_struct *task, __u32 pid)
{
	const struct selected_process *process = select_cuda_user(task, pid);

	if (process && settings.keeps_totals && !(task->group_leader->flags & PF_FORKNOEXEC))
		begin_totals(task, pid, process->image_ns);
	return process;
}

SEC("iter/task_vma")
int list_driver_mappings(struct bpf_iter__task_vma *context)
{
	struct vm_area_struct *vma = context->vma;
	struct task_struct *task = context->task;

	if (!vma || !task)
		return 0;

	struct file *file = vma->vm_file;

	if (!file || (own_mapping ? vma->vm_start != own_mapping : !(vma->vm_flags & VM_EXEC)))
		return 0;

	struct driver_mapping mapping = { 0 };

	mapping.inode = (__u64)BPF_CORE_READ(file, f_inode);
	if (!own_mapping && !is_driver(file, mapping.inode))
		return 0;
	mapping.pid = visible_pid(task);
	if (is_gpbpf(task) != !!own_mapping)
		return 0;
	mapping.start = vma->vm_start;
	mapping.end = vma->vm_end;
	mapping.selected = sought_inode ? bpf_map_lookup_elem(&selected, &mapping.pid) != NULL
	                                : select_mapper(task, mapping.pid);
	mapping.leader_exited = leader_has_exited(task);
	mapping.tid = visible_tid(task);
	bpf_seq_write(context->meta->seq, &mapping, sizeof(mapping));
	return 0;
}
