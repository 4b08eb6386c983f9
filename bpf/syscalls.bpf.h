/* `-t osrt`: system calls that take long. Loaded only then, since every process pays for it. */
#pragma once

#include "bpf/watches.bpf.h"

__u64 lost_syscalls;

SEC("tp_btf/sys_enter")
int on_syscall_entry(__u64 *arguments)
{
	struct watch *watch = watch_of(bpf_get_current_task_btf());

	if (watch)
		watch->syscall_ns = bpf_ktime_get_ns();
	return 0;
}

SEC("tp_btf/sys_exit")
int on_syscall_exit(__u64 *arguments)
{
	struct watch *watch = watch_of(bpf_get_current_task_btf());
	struct system_call call = { 0 };

	if (!watch || !watch->syscall_ns || !recording)
		return 0;

	struct syscall_record record = {
		.header = { .type = RECORD_SYSCALL,

		            .pid = watch->turn.header.pid,
		            .tid = watch->turn.header.tid },
		.start_ns = watch->syscall_ns,
		.end_ns = bpf_ktime_get_ns(),
		.result = (__s64)arguments[1],
	};

	watch->syscall_ns = 0;
	if (record.end_ns - record.start_ns < settings.min_syscall_ns)
		return 0;
	read_system_call((void *)arguments[0], &call);
	record.header.api = call.number;
	send_minor(&record, sizeof(record), &lost_syscalls);
	return 0;
}
