/* The program on every probe site. Its cookie says which site it is on. */
#pragma once

#include "bpf/call_stacks.bpf.h"
#include "bpf/libraries.bpf.h"
#include "bpf/registers.bpf.h"

/* The start of CUlaunchConfig. */
struct launch_config {
	struct geometry geometry;
	__u64 stream;
};

bool is_lingering; /* recording has stopped, but GPU times may still come */
__u32 published_generation;

INLINE void note_first_hit(struct selected_process *process, __u32 pid, union site_cookie site,
                           const struct api_spec *spec)
{
	/* No call can succeed before cuInit, and those that fail reach an error site. */
	bool is_first_call = spec->traits & API_INITIALISES ||
	                     (site.role == SITE_ERROR && !process->inherits_cuda);

	process->has_hit = true;
	send_alert(ALERT_FIRST_HIT, pid, is_first_call ? 0 : process->image_ns);
}

/* The slow path: a thread's first hit, and each hit of a process that we do not trace. */
INLINE struct thread *meet_thread(struct task_struct *task, union site_cookie site,
                                  const struct api_spec *spec)
{
	__u32 pid = visible_pid(task);
	struct selected_process *process = select_cuda_user(task, pid);

	if (!process) {
		note_neighbour(pid);
		return NULL;
	}
	if (!process->has_hit)
		note_first_hit(process, pid, site, spec);

	struct thread *thread =
		bpf_task_storage_get(&threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (!thread) {
		/* An exit site will still record a call whose entry was missed. */
		if (site.role != SITE_ENTRY && !(spec->traits & API_OF_LIBRARY))
			count(&lost_calls);
		return NULL;
	}
	thread->pid = pid;
	thread->tid = visible_tid(task);
	thread->failure_seen = NO_API;
	thread->awaits_failure = NO_API;
	return thread;
}

/*
 * While one link replaces another, both fire, the newer first. Each thread changes over on its own,
 * between two hits, so that every hit counts exactly once.
 */
INLINE bool is_current_link(struct thread *thread, __u32 generation)
{
	if (!generation || generation == thread->generation)
		return true;
	if (generation < thread->generation || generation > published_generation)
		return false;
	thread->generation = generation;
	return true;
}

INLINE void begin_record(struct call_record *call, const struct thread *thread, __u16 api)
{
	*call = (struct call_record){
		.header = { .type = RECORD_CALL,
		            .api = api,
		            .pid = thread->pid,
		            .tid = thread->tid },
	};
}

INLINE void read_launch_config(struct call_record *call)
{
	struct launch_config config;

	if (bpf_probe_read_user(&config, sizeof(config), (void *)call->slots[SLOT_BLOB]))
		return;
	call->launch.stream = config.stream;
	call->launch.geometry = config.geometry;
	call->header.flags &= ~CALL_CONFIG_UNREAD;
}

INLINE void keep_arguments(struct call_record *call, const struct api_spec *spec,
                           const __u64 arguments[SITE_MAX_ARGUMENTS])
{
	call->header.flags |= CALL_HAS_ARGUMENTS;
	if (spec->geometry == GEOMETRY_IN_CONFIG) {
		call->launch.function = arguments[1];
		call->slots[SLOT_BLOB] = arguments[0];
		call->header.flags |= CALL_CONFIG_UNREAD;
		read_launch_config(call);
	} else {
		pick_slots(call->slots, spec, arguments);
	}
}

INLINE void read_outputs(struct call_record *call, const struct api_spec *spec)
{
	long failed = 0;

#pragma unroll
	for (int slot = 0; slot < SLOT_BLOB; slot++)
		if (spec->outputs & 1 << slot)
			failed |= bpf_probe_read_user(&call->slots[slot], sizeof(__u64),
			                              (void *)call->slots[slot]);
	if (!failed)
		call->header.flags |= CALL_HAS_OUTPUTS;
}

/* The hottest path of all, so it takes each value straight to its place. */
INLINE void keep_launch_arguments(struct call_record *call, const struct pt_regs *registers,
                                  __u64 stack_pointer)
{
	__u64 arguments[LAUNCH_ARGUMENTS];

	if (!read_arguments(registers, stack_pointer, LAUNCH_ARGUMENTS - REGISTER_ARGUMENTS,
	                    arguments))
		return;
	call->header.flags = CALL_HAS_ARGUMENTS;
	call->launch.function = arguments[0];
	call->launch.geometry = (struct geometry){ { arguments[1], arguments[2], arguments[3] },
		                                   { arguments[4], arguments[5], arguments[6] },
		                                   arguments[7] };
	call->launch.stream = arguments[8];
}

INLINE void read_entry(struct call_record *call, const struct pt_regs *registers,
                       const struct thread *thread, union site_cookie site,
                       const struct api_spec *spec)
{
	begin_record(call, thread, site.api);
	if (spec->geometry == GEOMETRY_IN_ARGUMENTS) {
		keep_launch_arguments(call, registers, entry_stack_pointer(registers, site));
	} else {
		__u64 arguments[SITE_MAX_ARGUMENTS] = { 0 };

		if (read_arguments(registers, entry_stack_pointer(registers, site),
		                   spec->stack_arguments, arguments))
			keep_arguments(call, spec, arguments);
	}
	call->start_ns = bpf_ktime_get_ns();
}

/* Gives the price of the call's stack. */
INLINE __u64 read_whole_call(struct call_record *call, const struct pt_regs *registers,
                             struct thread *thread, union site_cookie site,
                             const struct api_spec *spec, bool turns_back)
{
	read_entry(call, registers, thread, site, spec);
	if (turns_back) {
		call->end_ns = call->start_ns;
		call->header.result = site.guard_result;
	}
	if (turns_back || site.role == SITE_ENTRY_ONLY)
		call->header.flags |= CALL_HAS_RESULT;
	thread->sent_ns = call->start_ns;
	return price_of_stack(thread, call, spec);
}

/* A call that no exit site will see goes out at once. */
INLINE void send_at_entry(const struct pt_regs *registers, struct thread *thread,
                          union site_cookie site, const struct api_spec *spec, bool turns_back)
{
	struct call_record *room = reserve_call(thread, spec);
	bool sent = true;
	__u64 price_ns;

	if (room) {
		touch(room);
		price_ns = read_whole_call(room, registers, thread, site, spec, turns_back);
		submit(room);
	} else {
		price_ns = read_whole_call(&thread->instant, registers, thread, site, spec,
		                           turns_back);
		sent = send_call(thread, &thread->instant, spec);
	}
	thread->awaits_failure = sent && !turns_back ? site.api : NO_API;
	/* A lost call has been counted, whatever its result. */
	thread->failure_seen = sent ? NO_API : site.api;
	if (price_ns)
		take_call_stack(thread, thread->sent_ns, price_ns);
}

INLINE void on_entry(const struct pt_regs *registers, struct thread *thread, union site_cookie site,
                     const struct api_spec *spec)
{
	__u64 stack_pointer = entry_stack_pointer(registers, site);
	bool turns_back = guard_turns_back(registers, site);
	struct open_call *open = innermost_call(thread);

	/* Left by longjmp or an exception, or ended while the process was not covered. */
	if (open && open->stack_pointer <= stack_pointer)
		abandon_call(thread);
	if (site.role != SITE_ENTRY || turns_back) {
		send_at_entry(registers, thread, site, spec, turns_back);
		return;
	}
	thread->depth++;
	open = innermost_call(thread);
	if (!open)
		return;
	open->stack_pointer = stack_pointer;
	read_entry(&open->record, registers, thread, site, spec);
}

INLINE void note_init_done(const struct call_record *call)
{
	__u32 pid = call->header.pid;
	struct selected_process *process = bpf_map_lookup_elem(&selected, &pid);

	if (process && !process->init_done_ns)
		process->init_done_ns = call->end_ns;
}

INLINE void end_record(struct call_record *call, __s32 result)
{
	call->end_ns = bpf_ktime_get_ns();
	call->header.result = result;
	call->header.flags |= CALL_HAS_RESULT;
}

INLINE struct call_record *close_call(const struct pt_regs *registers, struct thread *thread,
                                      union site_cookie site, const struct api_spec *spec)
{
	struct open_call *open = innermost_call(thread);
	__s32 result = read_result(registers, site);
	bool saw_entry = open && open->record.header.api == site.api;
	struct call_record *call = saw_entry ? &open->record : &thread->instant;

	if (saw_entry || thread->depth > MAX_CALL_DEPTH)
		thread->depth--;
	if (!saw_entry)
		begin_record(call, thread, site.api);
	end_record(call, result);
	thread->failure_seen = result ? site.api : NO_API;
	/* The driver has now touched the page that would have faulted at the entry. */
	if (call->header.flags & CALL_CONFIG_UNREAD)
		read_launch_config(call);
	if (spec->outputs && !result && call->header.flags & CALL_HAS_ARGUMENTS)
		read_outputs(call, spec);
	if (spec->traits & API_INITIALISES)
		note_init_done(call);
	return call;
}

INLINE void on_exit(const struct pt_regs *registers, struct thread *thread, union site_cookie site,
                    const struct api_spec *spec)
{
	const struct open_call *open = innermost_call(thread);
	struct call_record *call;

	if (open && open->record.header.api != site.api && open->stack_pointer < registers->sp)
		abandon_call(thread);

	struct call_record *room = reserve_call(thread, spec);

	if (room) {
		touch(room);
		call = close_call(registers, thread, site, spec);
		*room = *call;
		submit(room);
	} else {
		call = close_call(registers, thread, site, spec);
		send_call(thread, call, spec);
	}

	__u64 price_ns = price_of_stack(thread, call, spec);

	if (price_ns)
		take_call_stack(thread, call->start_ns ?: call->end_ns, price_ns);
}

INLINE void on_error(const struct pt_regs *registers, struct thread *thread, union site_cookie site,
                     const struct api_spec *spec)
{
	struct call_record *call = &thread->instant;

	if (thread->failure_seen == site.api) {
		thread->failure_seen = NO_API;
		return;
	}
	begin_record(call, thread, site.api);
	end_record(call, read_result(registers, site));

	bool was_sent = thread->awaits_failure == site.api;

	take_call_stack(thread, was_sent ? thread->sent_ns : call->end_ns, STACK_PRICE_NS);
	if (!was_sent) {
		send_call(thread, call, spec);
		return;
	}
	thread->awaits_failure = NO_API;
	call->header.type = RECORD_LATE_FAILURE;
	if (!send(call, sizeof(*call)))
		count(&lost_results);
}

INLINE void on_library_site(const struct pt_regs *registers, struct thread *thread,
                            union site_cookie site, const struct api_spec *spec)
{
	struct call_record *call = &thread->instant;

	if (site.role == SITE_EXIT) {
		begin_record(call, thread, site.api);
		end_record(call, (__s32)registers->RESULT_REGISTER);
	} else {
		read_entry(call, registers, thread, site, spec);
		call->header.result = (__s32)registers->RESULT_REGISTER;
		if (site.role == SITE_ENTRY_BLIND)
			call->header.flags |= CALL_HAS_NO_EXIT_SITE;
		if (spec->traits & API_TIMED_BY_STACK)
			call->slots[SLOT_OTHER] =
				return_address(registers, entry_stack_pointer(registers, site));
	}
	/* At a return address, the stack pointer can be a word above where it was at the entry. */
	send_library_call(thread, call, spec,
	                  site.role == SITE_EXIT ? registers->sp - 8ULL * site.stack_words
	                                         : entry_stack_pointer(registers, site));
}

SEC("uprobe")
int on_site(struct pt_regs *registers)
{
	keep_own_stack(registers, &no_site_programs);
	if (!recording && !is_lingering)
		return 0;

	struct task_struct *task = bpf_get_current_task_btf();
	union site_cookie site;

	if (!identify_site(registers, task, &site))
		return 0;

	struct thread *thread = bpf_task_storage_get(&threads, task, NULL, 0);
	const struct api_spec *spec = spec_of(site.api);

	if (!spec || (!recording && !(spec->traits & API_OUTLASTS_RECORDING)))
		return 0;
	if (!thread)
		thread = meet_thread(task, site, spec);
	if (!thread || !is_current_link(thread, site.generation))
		return 0;
	if (spec->traits & API_OF_LIBRARY)
		on_library_site(registers, thread, site, spec);
	else if (site.role == SITE_EXIT)
		on_exit(registers, thread, site, spec);
	else if (site.role == SITE_ERROR)
		on_error(registers, thread, site, spec);
	else
		on_entry(registers, thread, site, spec);
	return 0;
}
