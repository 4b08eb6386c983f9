/* The ways out to user space, and the count of what found no room. */
#pragma once

#include "vmlinux/vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "bpf/records.h"

#define INLINE static __always_inline

/* Keeps the compiler from moving a bounds check away from the value that the verifier tracks. */
#define PIN(variable) asm volatile("" : "+r"(variable))

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, RECORD_RING_BYTES);
} records SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, ALERT_RING_BYTES);
} alerts SEC(".maps");

/* Always empty. One map can serve only programs of one type. */
struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} no_site_programs SEC(".maps"), no_tick_programs SEC(".maps");

bool recording;
bool never;
__u64 stop_ns;

__u64 lost_calls;
__u64 lost_process_records;
__u64 lost_results;
__u64 lost_alerts;
__u64 refused_processes;

/*
 * From Linux 6.13 a large frame goes on a per-CPU stack, which is not safe in a program that can be
 * preempted, or can interrupt itself. A program with a tail call keeps its own stack.
 */
INLINE void keep_own_stack(void *context, void *no_programs)
{
	if (never)
		bpf_tail_call(context, no_programs, 0);
}

INLINE void count(__u64 *counter)
{
	__sync_fetch_and_add(counter, 1);
}

INLINE bool ring_is_flooded(void)
{
	return bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) > RECORD_RING_FLOOD_BYTES;
}

/* The reader comes by on a timer, so no traced thread pays for a wake-up. */
INLINE void submit(void *record)
{
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
}

INLINE bool send(void *record, const __u32 size)
{
	return !bpf_ringbuf_output(&records, record, size, BPF_RB_NO_WAKEUP);
}

INLINE bool leader_has_exited(struct task_struct *task)
{
	return BPF_CORE_READ(task, group_leader, flags) & PF_EXITING;
}

/* About the current process. */
INLINE void send_alert(enum alert_type type, __u32 pid, __u64 calls_possible_ns)
{
	struct alert alert = {
		.type = type,
		.pid = pid,
		.time_ns = bpf_ktime_get_ns(),
		.calls_possible_ns = calls_possible_ns,
		.leader_exited = leader_has_exited(bpf_get_current_task_btf()),
	};

	if (bpf_ringbuf_output(&alerts, &alert, sizeof(alert), 0))
		count(&lost_alerts);
}
