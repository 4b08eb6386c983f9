/* What differs between x86-64 and arm64 in a task's saved registers. */
#pragma once

#include "bpf/rings.bpf.h"

/* The system call that a task is in. The number is negative if it is in none. */
struct system_call {
	__u64 second, first;
	__s64 number;
};

#ifdef __aarch64__

#define RESULT_REGISTER regs[0]
#define ARGUMENT_REGISTERS(each)                                                                   \
	each(0, regs[0]) each(1, regs[1]) each(2, regs[2]) each(3, regs[3]) each(4, regs[4])       \
		each(5, regs[5]) each(6, regs[6]) each(7, regs[7])

INLINE void read_system_call(const struct pt_regs *saved, struct system_call *call)
{
	__s32 number = -1;

	bpf_probe_read_kernel(&call->first, sizeof(call->first), &saved->orig_x0);
	bpf_probe_read_kernel(&call->second, sizeof(call->second), &saved->regs[1]);
	bpf_probe_read_kernel(&number, sizeof(number), &saved->syscallno);
	call->number = number;
}

/* Of the condition that the guard's branch tests. */
INLINE bool guard_sees_equal(const struct pt_regs *registers, union site_cookie site)
{
	__u32 value = 1;

	if (site.result_register == GUARD_TESTS_FLAGS)
		return registers->pstate & PSR_Z_BIT;
	bpf_probe_read_kernel(&value, sizeof(value),
	                      (const __u64 *)registers + site.result_register);
	return !value;
}

INLINE __u64 return_address(const struct pt_regs *registers, __u64 entry_stack_pointer)
{
	return registers->regs[30] & USER_ADDRESS_MASK;
}

INLINE __u64 thread_pointer_of(struct task_struct *task)
{
	return task->thread.uw.tp_value;
}

/* libc's record of a thread ends where the thread pointer points. */
INLINE bool is_pthread_at(__u64 pthread, __u64 thread_pointer)
{
	return thread_pointer - pthread < 4096;
}

#else

#define RESULT_REGISTER ax
#define ARGUMENT_REGISTERS(each)                                                                   \
	each(0, di) each(1, si) each(2, dx) each(3, cx) each(4, r8) each(5, r9)

INLINE void read_system_call(const struct pt_regs *saved, struct system_call *call)
{
	bpf_probe_read_kernel(call, sizeof(*call), &saved->si);
}

INLINE bool guard_sees_equal(const struct pt_regs *registers, union site_cookie site)
{
	return registers->flags & X86_EFLAGS_ZF;
}

INLINE __u64 return_address(const struct pt_regs *registers, __u64 entry_stack_pointer)
{
	__u64 address = 0;

	bpf_probe_read_user(&address, sizeof(address), (void *)entry_stack_pointer);
	return address;
}

INLINE __u64 thread_pointer_of(struct task_struct *task)
{
	return task->thread.fsbase;
}

INLINE bool is_pthread_at(__u64 pthread, __u64 thread_pointer)
{
	return pthread == thread_pointer;
}

#endif
