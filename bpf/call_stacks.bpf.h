/* Which CUDA calls get a stack. */
#pragma once

#include "bpf/stacks.bpf.h"
#include "bpf/threads.bpf.h"

enum {
	SLOW_CALL_NS = 1000000,
	/* A thread may take 200 stacks a second, and 500 at once. A new kernel's is cheaper. */
	STACK_PRICE_NS = 5000000,
	NEW_KERNEL_PRICE_NS = 200000,
	/* Of its other launches, about 20 a second. */
	SAMPLE_INTERVAL_NS = 50000000,
	MAX_SAMPLE_INTERVAL_NS = 1000000000,
	MAX_LAUNCHES_PER_SAMPLE = 1 << 16,
};

#define STACK_CREDIT_NS (500ULL * STACK_PRICE_NS)

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1 << 16);
	__type(key, __u64);
	__type(value, __u8);
} launched_kernels SEC(".maps");

/* A handle can be another kernel's after any lookup of it. */
INLINE __u64 kernel_key(__u32 pid, __u64 handle)
{
	return mix(0, handle ^ (__u64)pid << 42);
}

INLINE __u32 *recent_kernel(struct thread *thread, __u64 key)
{
	return &thread->stacks.recent_kernels[key >> (64 - RECENT_KERNEL_BITS)];
}

INLINE void forget_kernel(struct thread *thread, __u64 handle)
{
	__u64 key = kernel_key(thread->pid, handle);

	*recent_kernel(thread, key) = 0;
	bpf_map_delete_elem(&launched_kernels, &key);
}

INLINE bool is_new_kernel(struct thread *thread, __u64 handle)
{
	__u64 key = kernel_key(thread->pid, handle);
	__u32 *recent = recent_kernel(thread, key);
	const __u8 present = true;

	if (*recent == (__u32)(key >> 16))
		return false;
	*recent = key >> 16;
	return !bpf_map_lookup_elem(&launched_kernels, &key) &&
	       !bpf_map_update_elem(&launched_kernels, &key, &present, BPF_ANY);
}

/*
 * Launches are counted off at random, so that each has the same chance: by the clock, the first
 * after a pause would be favoured. The mean count drifts to what gives the wanted rate.
 */
INLINE bool is_sampled_launch(struct stack_budget *budget, __u64 now)
{
	__u64 interval_ns = now - budget->sampled_ns;
	__u32 mean = budget->launches_per_sample;

	if (budget->launches_to_skip && interval_ns < MAX_SAMPLE_INTERVAL_NS) {
		budget->launches_to_skip--;
		return false;
	}
	if (budget->launches_to_skip)
		mean /= 2;
	else if (interval_ns > 2ULL * SAMPLE_INTERVAL_NS)
		mean -= (mean + 4) / 5;
	else if (interval_ns < SAMPLE_INTERVAL_NS / 2 && mean < MAX_LAUNCHES_PER_SAMPLE)
		mean += mean / 4 + 1;
	budget->launches_per_sample = mean;
	budget->launches_to_skip = bpf_get_prandom_u32() % (2 * mean + 1);
	budget->sampled_ns = now;
	return true;
}

INLINE void take_call_stack(struct thread *thread, __u64 call_ns, __u64 price_ns)
{
	struct stack_budget *budget = &thread->stacks;
	__u64 now = bpf_ktime_get_ns();
	__u64 debt_ns = budget->paid_until_ns > now ? budget->paid_until_ns - now : 0;
	struct taking taking = {
		.header = { .purpose = STACK_OF_CALL, .tid = thread->tid, .time_ns = call_ns },
		.pid = thread->pid,
	};

	/* A flood of errors must leave something for new kernels. */
	if (debt_ns > (price_ns == STACK_PRICE_NS ? STACK_CREDIT_NS : 2 * STACK_CREDIT_NS))
		return;
	budget->paid_until_ns = now + debt_ns + price_ns;
	take_current_stack(&taking);
}

/* What the call's stack would cost the thread's budget, or 0 if it should have none. */
INLINE __u64 price_of_stack(struct thread *thread, const struct call_record *call,
                            const struct api_spec *spec)
{
	if (spec->traits & API_GIVES_KERNEL)
		forget_kernel(thread, call->slots[SLOT_SUBJECT]);
	if (spec->traits & API_LAUNCHES && is_new_kernel(thread, call->launch.function))
		return NEW_KERNEL_PRICE_NS;
	if (call->header.result || spec->traits & API_HAS_STACK ||
	    (call->start_ns && call->end_ns > call->start_ns + SLOW_CALL_NS))
		return STACK_PRICE_NS;
	if (spec->traits & API_LAUNCHES)
		return is_sampled_launch(&thread->stacks, call->start_ns) ? NEW_KERNEL_PRICE_NS : 0;
	if (spec->traits & API_SAMPLES_STACKS)
		return bpf_get_prandom_u32() % 16 ? 0 : STACK_PRICE_NS;
	return 0;
}
