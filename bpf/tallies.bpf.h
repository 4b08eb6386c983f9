/* The maps of totals, and what each kind of call adds to them. */
#pragma once

#include "bpf/registers.bpf.h"
#include "bpf/totals.h"

enum {
	MAX_BATCH = 1024,
	MAX_NAMES = 1 << 14,
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, SITE_MAX_APIS);
	__type(key, __u32);
	__type(value, struct tally_spec);
} tally_specs SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_PROCESSES);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, __u32);
	__type(value, struct process_totals);
} totals SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_TALLIES);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, struct tally_key);
	__type(value, __u64);
} tallies SEC(".maps"), allocations SEC(".maps");

/* A name that falls out is learned from the handle instead. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MAX_NAMES);
	__type(key, struct tally_key);
	__type(value, struct kernel_name);
} kernel_names SEC(".maps");

const struct process_totals blank_totals;
const struct kernel_name blank_name;

__u64 last_process_id;
__u64 lost_tallies;
__u64 ended_calls[FAMILIES];
__u64 ended_entries;

INLINE void add(__u64 *counter, __u64 amount)
{
	__sync_fetch_and_add(counter, amount);
}

INLINE __u64 weigh(__u64 amount, __u32 weight)
{
	return amount * weight >> WEIGHT_BITS;
}

INLINE struct process_totals *begin_totals(struct task_struct *task, __u32 pid, __u64 image_ns)
{
	bool is_new = !bpf_map_update_elem(&totals, &pid, &blank_totals, BPF_NOEXIST);
	struct process_totals *process = bpf_map_lookup_elem(&totals, &pid);

	if (process && is_new) {
		process->image_ns = image_ns;
		process->first_seen_ns = bpf_ktime_get_ns();
		process->host_pid = BPF_CORE_READ(task, tgid);
		process->has_lost_leader = leader_has_exited(task);
	}
	/* Whoever comes first gives it its id, so that no one sees it without. */
	if (process && !process->id)
		__sync_val_compare_and_swap(&process->id, 0,
		                            __sync_fetch_and_add(&last_process_id, 1) + 1);
	return process;
}

INLINE void end_totals(__u32 pid)
{
	const struct process_totals *process = bpf_map_lookup_elem(&totals, &pid);

	if (!process)
		return;
#pragma unroll
	for (int family = 0; family < FAMILIES; family++)
		add(&ended_calls[family], process->calls[family]);
	add(&ended_entries, process->entries);
	bpf_map_delete_elem(&totals, &pid);
}

INLINE void add_tally(struct process_totals *process, const struct tally_key *key, __u32 weight)
{
	__u64 *tally = bpf_map_lookup_elem(&tallies, key);
	const __u64 zero = 0;

	if (!tally) {
		if (!bpf_map_update_elem(&tallies, key, &zero, BPF_NOEXIST) && key->process)
			__sync_fetch_and_add(&process->entries, 1);
		tally = bpf_map_lookup_elem(&tallies, key);
	}
	add(tally ?: &lost_tallies, tally ? weight : 1);
}

INLINE struct tally_key key_of_kernel(const struct process_totals *process, __u64 handle)
{
	return (struct tally_key){ process->id, handle, TALLY_OF_KERNEL, process->epoch };
}

/* The machine's count keeps the error that a process dies of. */
INLINE void add_error(struct process_totals *process, __u16 api, __s32 result)
{
	struct tally_key key = { process->id, (__u32)result, TALLY_OF_ERROR, api };

	count(&process->errors);
	add_tally(process, &key, EXACT_WEIGHT);
	key.process = WHOLE_MACHINE;
	add_tally(process, &key, EXACT_WEIGHT);
}

INLINE void add_latency(struct latencies *latencies, __u64 duration_ns, __u32 weight)
{
	const __u64 bounds_us[] = LATENCY_BOUNDS_US;
	__u64 bucket = 0;

	/* With no branches, which the verifier would follow each on its own. */
#pragma unroll
	for (int i = 0; i < LATENCY_BUCKETS - 1; i++) {
		__u64 room = bounds_us[i] * 1000 - duration_ns;

		PIN(room);
		bucket += room >> 63;
	}
	PIN(bucket);
	if (bucket < LATENCY_BUCKETS)
		add(&latencies->buckets[bucket], weight);
	add(&latencies->total_ns, weigh(duration_ns, weight));
}

__noinline __u64 size_of_extent(__u64 address, __u32 dimensions)
{
	__u64 extent[3] = { 0, 1, 1 };

	PIN(dimensions);
	if (dimensions <= 3)
		bpf_probe_read_user(extent, dimensions * sizeof(__u64), (void *)address);
	return extent[0] * extent[1] * extent[2];
}

/* Of a copy whose arguments are in a structure, or in an array of them. */
__noinline __u64 size_of_batch(__u64 address, __u64 elements, __u32 stride, __u32 dimensions)
{
	__u64 bytes = 0;

	if (elements > MAX_BATCH)
		count(&lost_tallies);
#pragma nounroll
	for (__u64 i = 0; i < MAX_BATCH && i < elements; i++, address += stride)
		bytes += size_of_extent(address, dimensions);
	return bytes;
}

INLINE void add_allocation(struct process_totals *process, __u64 address, __u64 bytes)
{
	struct tally_key key = { process->id, address };

	if (!bytes || bpf_map_update_elem(&allocations, &key, &bytes, BPF_NOEXIST)) {
		process->has_untracked_memory = true;
		return;
	}
	__sync_fetch_and_add(&process->entries, 1);
	add((__u64 *)&process->live_bytes, bytes);
}

/* Gives its size, or 0 if we did not see it allocated. */
INLINE __u64 remove_allocation(struct process_totals *process, __u64 address)
{
	struct tally_key key = { process->id, address };
	const __u64 *found = bpf_map_lookup_elem(&allocations, &key);
	__u64 bytes = found ? *found : 0;

	if (!bytes || bpf_map_delete_elem(&allocations, &key))
		return 0;
	__sync_fetch_and_add(&process->entries, -1);
	add((__u64 *)&process->live_bytes, -bytes);
	return bytes;
}

INLINE void keep_name(const struct process_totals *process, __u64 handle, __u64 address)
{
	struct tally_key key = key_of_kernel(process, handle);

	bpf_map_update_elem(&kernel_names, &key, &blank_name, BPF_ANY);

	struct kernel_name *name = bpf_map_lookup_elem(&kernel_names, &key);

	/* The address comes last, and says that the text is whole. */
	if (name && bpf_probe_read_user_str(name->text, sizeof(name->text), (void *)address) > 0)
		name->address = address;
}

INLINE void share_name(const struct process_totals *process, __u64 handle, __u64 kernel)
{
	struct tally_key key = key_of_kernel(process, kernel);
	const struct kernel_name *name = bpf_map_lookup_elem(&kernel_names, &key);

	key.subject = handle;
	if (name)
		bpf_map_update_elem(&kernel_names, &key, name, BPF_NOEXIST);
}
