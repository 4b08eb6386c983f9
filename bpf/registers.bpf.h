/* Where arguments and results are on x86-64. */
#pragma once

#include "bpf/rings.bpf.h"

enum {
	REGISTER_ARGUMENTS = 6,
	RETURN_ADDRESS_BYTES = 8,
};

/* As it was on the function's first instruction. */
INLINE __u64 entry_stack_pointer(const struct pt_regs *registers, union site_cookie site)
{
	return registers->sp + 8ULL * site.stack_words;
}

INLINE bool read_arguments(const struct pt_regs *registers, __u64 stack_pointer, __u64 on_stack,
                           __u64 arguments[SITE_MAX_ARGUMENTS])
{

	arguments[0] = registers->di;
	arguments[1] = registers->si;
	arguments[2] = registers->dx;
	arguments[3] = registers->cx;
	arguments[4] = registers->r8;
	arguments[5] = registers->r9;
	if (!on_stack)
		return true;
	PIN(on_stack);
	return on_stack <= SITE_MAX_ARGUMENTS - REGISTER_ARGUMENTS &&
	       !bpf_probe_read_user(&arguments[REGISTER_ARGUMENTS], on_stack * 8,
	                            (void *)(stack_pointer + RETURN_ADDRESS_BYTES));
}

/* The arguments of cuLaunchKernel that are in registers, and those after them. */
INLINE void read_launch_head(const struct pt_regs *registers, struct call_record *call)
{
	call->launch.function = registers->di;
	call->launch.geometry.grid[0] = registers->si;
	call->launch.geometry.grid[1] = registers->dx;
	call->launch.geometry.grid[2] = registers->cx;
	call->launch.geometry.block[0] = registers->r8;
	call->launch.geometry.block[1] = registers->r9;
}

struct launch_tail {
	__u64 block_z, shared_bytes, stream;
};

INLINE bool read_launch_tail(__u64 stack_pointer, struct launch_tail *tail)
{
	return !bpf_probe_read_user(tail, sizeof(*tail),
	                            (void *)(stack_pointer + RETURN_ADDRESS_BYTES));
}

INLINE __s32 read_result(const struct pt_regs *registers, union site_cookie site)
{
	__u64 offset = 8ULL * site.result_register;
	__s32 result = (__s32)registers->ax;

	if (offset != __builtin_offsetof(struct pt_regs, ax))
		bpf_probe_read_kernel(&result, sizeof(result), (const char *)registers + offset);
	return result;
}

INLINE bool guard_turns_back(const struct pt_regs *registers, union site_cookie site)
{
	return site.guard ==
	       (registers->flags & X86_EFLAGS_ZF ? GUARD_IF_EQUAL : GUARD_IF_NOT_EQUAL);
}
