/* Where a probe finds a call's arguments and its result. */
#pragma once

#include "bpf/machine.bpf.h"

enum {
	LAUNCH_ARGUMENTS = 9
};

/* As it was on the function's first instruction. */
INLINE __u64 entry_stack_pointer(const struct pt_regs *registers, union site_cookie site)
{
	return registers->sp + 8ULL * site.stack_words;
}

INLINE bool read_arguments(const struct pt_regs *registers, __u64 stack_pointer, __u64 on_stack,
                           __u64 *arguments)
{
#define COPY(index, name) arguments[index] = registers->name;
	ARGUMENT_REGISTERS(COPY)
#undef COPY
	if (!on_stack)
		return true;
	if (!__builtin_constant_p(on_stack))
		PIN(on_stack);
	return on_stack <= SITE_MAX_ARGUMENTS - REGISTER_ARGUMENTS &&
	       !bpf_probe_read_user(&arguments[REGISTER_ARGUMENTS], on_stack * 8,
	                            (void *)(stack_pointer + RETURN_ADDRESS_BYTES));
}

INLINE __s32 read_result(const struct pt_regs *registers, union site_cookie site)
{
	__u64 offset = 8ULL * site.result_register;
	__s32 result = (__s32)registers->RESULT_REGISTER;

	if (offset != __builtin_offsetof(struct pt_regs, RESULT_REGISTER))
		bpf_probe_read_kernel(&result, sizeof(result), (const char *)registers + offset);
	return result;
}

INLINE bool guard_turns_back(const struct pt_regs *registers, union site_cookie site)
{
	return site.guard && site.guard == (guard_sees_equal(registers, site) ? GUARD_IF_EQUAL
	                                                                      : GUARD_IF_NOT_EQUAL);
}
