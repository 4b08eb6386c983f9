/* What we keep for each thread that has called CUDA, and how its calls reach the ring. */
#pragma once

#include "bpf/cookies.bpf.h"

enum {
	MAX_CALL_DEPTH = 4, /* callbacks can re-enter the driver */
	SMALL_BLOB_BYTES = 512,
	MEDIUM_BLOB_BYTES = 4096,
	RECENT_KERNEL_BITS = 8,
	SENDS_PER_CHECK = 64,
};

struct open_call {
	struct call_record record;
	__u64 stack_pointer;
};

struct stack_budget {
	__u64 paid_until_ns;
	__u64 sampled_ns;
	__u32 launches_to_skip;
	__u32 launches_per_sample;
	__u32 recent_kernels[1 << RECENT_KERNEL_BITS]; /* spares most launches a map lookup */
};

/* Programs can be preempted, so this is also their only scratch space. */
struct thread {
	__u32 pid;
	__u32 tid;
	__u32 generation;
	__u32 depth;
	__u16 failure_seen;   /* the export whose error site will repeat what its exit site said */
	__u16 awaits_failure; /* the export whose call went out before its result was known */
	__u32 sends_until_check; /* of how full the ring is */
	__u64 sent_ns;           /* when the call that awaits its failure began */
	bool lost_library_call;
	struct loss_record loss;
	struct open_call open[MAX_CALL_DEPTH];
	struct call_record instant; /* a call that is sent by the probe that first sees it */
	struct stack_budget stacks;
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct thread);
} threads SEC(".maps");

/* NULL if the thread has no open call, or has more than we keep. */
INLINE struct open_call *innermost_call(struct thread *thread)
{
	__u64 index = (__u64)thread->depth - 1;

	PIN(index);
	if (index >= MAX_CALL_DEPTH)
		return NULL;
	PIN(index);
	return &thread->open[index];
}

INLINE void note_loss(struct thread *thread, const struct call_record *call, bool keeps_state)
{
	struct loss_record *loss = &thread->loss;
	__u64 now = bpf_ktime_get_ns();

	if (!loss->calls)
		loss->start_ns = call->start_ns ?: now;
	loss->end_ns = now;
	loss->calls++;
	loss->state_calls += keeps_state;
	count(&lost_calls);
}

INLINE void report_loss(struct thread *thread)
{
	struct loss_record *loss = &thread->loss;

	if (!loss->calls)
		return;
	loss->header.type = RECORD_LOSS;
	loss->header.pid = thread->pid;
	loss->header.tid = thread->tid;
	if (!send(loss, sizeof(*loss)))
		return;
	loss->calls = 0;
	loss->state_calls = 0;
}

enum blob_outcome {
	BLOB_SENT,
	BLOB_NO_ROOM,
	BLOB_TOO_LARGE,
};

/* The ring hands out only sizes that are known at load time, hence `room`. */
INLINE enum blob_outcome send_with_blob(const struct call_record *call, bool is_text, __u64 size,
                                        const __u32 room)
{
	if (size > room && room < MAX_BLOB_BYTES)
		return BLOB_TOO_LARGE;

	struct call_record *copy =
		bpf_ringbuf_reserve(&records, sizeof(*copy) + sizeof(struct blob) + room, 0);

	if (!copy)
		return BLOB_NO_ROOM;

	struct blob *blob = (void *)(copy + 1);
	const void *source = (void *)call->slots[SLOT_BLOB];

	*copy = *call;
	blob->size = 0;
	if (is_text) {
		long length = bpf_probe_read_user_str(blob->bytes, room, source);

		if (length == room && room < MAX_BLOB_BYTES) {
			bpf_ringbuf_discard(copy, BPF_RB_NO_WAKEUP);
			return BLOB_TOO_LARGE;
		}
		if (length > 0 && length < room)
			blob->size = length;
	} else {
		PIN(size);
		if (size <= room && !bpf_probe_read_user(blob->bytes, size, source))
			blob->size = size;
	}
	submit(copy);
	return BLOB_SENT;
}

INLINE bool send_call_and_blob(const struct call_record *call, const struct api_spec *spec)
{
	bool is_text = spec->traits & API_BLOB_IS_TEXT;
	__u64 elements = spec->traits & API_BLOB_IS_ARRAY ? call->slots[SLOT_COUNT] : 1;
	__u64 size = elements > MAX_BLOB_BYTES ? ~0ULL : elements * spec->blob_size;
	enum blob_outcome outcome = send_with_blob(call, is_text, size, SMALL_BLOB_BYTES);

	if (outcome == BLOB_TOO_LARGE)
		outcome = send_with_blob(call, is_text, size, MEDIUM_BLOB_BYTES);
	if (outcome == BLOB_TOO_LARGE)
		outcome = send_with_blob(call, is_text, size, MAX_BLOB_BYTES);
	return outcome == BLOB_SENT;
}

/* Asking costs a helper call and the reader's cache line, so a thread asks only now and then. */
INLINE bool may_send(struct thread *thread)
{
	if (!thread->sends_until_check) {
		if (ring_is_flooded())
			return false;
		thread->sends_until_check = SENDS_PER_CHECK;
	}
	thread->sends_until_check--;
	return true;
}

/* The quick way out for a plain call, or NULL. Old verifiers let that be tested only once. */
INLINE struct call_record *reserve_call(struct thread *thread, const struct api_spec *spec)
{
	if (spec->position[SLOT_BLOB] || thread->loss.calls || !may_send(thread))
		return NULL;
	return bpf_ringbuf_reserve(&records, sizeof(struct call_record), 0);
}

/* The ring's memory is cold, and submitting waits for it. Touched early, it arrives meanwhile. */
INLINE void touch(struct call_record *room)
{
	*(volatile __u64 *)&room->slots[0] = 0;
	*(volatile __u64 *)&room->slots[SLOT_TOTAL - 1] = 0;
}

/* Every other call ends here, and is either sent or counted as lost. */
INLINE bool send_call(struct thread *thread, struct call_record *call, const struct api_spec *spec)
{
	bool keeps_state = spec->traits & API_KEEPS_STATE;
	bool sent = false;

	if (keeps_state || may_send(thread)) {
		report_loss(thread);
		if (spec->position[SLOT_BLOB] && call->header.flags & CALL_HAS_ARGUMENTS)
			sent = send_call_and_blob(call, spec);
		else
			sent = send(call, sizeof(*call));
	}
	if (!sent)
		note_loss(thread, call, keeps_state);
	return sent;
}

/* Sends the innermost open call with no end. Its blob may be gone, or be another task's. */
INLINE void abandon_call(struct thread *thread)
{
	__u64 depth = --thread->depth;

	PIN(depth);
	if (depth >= MAX_CALL_DEPTH)
		return;

	struct call_record *call = &thread->open[depth].record;

	if (!send(call, sizeof(*call)))
		note_loss(thread, call, false);
}

/* For a thread that will make no more calls that we see. */
INLINE void settle_thread(struct thread *thread)
{
	if (thread->depth > MAX_CALL_DEPTH)
		thread->depth = MAX_CALL_DEPTH;
	for (int i = 0; i < MAX_CALL_DEPTH && thread->depth; i++)
		abandon_call(thread);
	report_loss(thread);
}

SEC("iter/task")
int settle_threads(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct thread *thread = task ? bpf_task_storage_get(&threads, task, NULL, 0) : NULL;

	if (thread)
		settle_thread(thread);
	return 0;
}

/* While recording goes on.  */
SEC("iter/task")
int list_open_calls(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct thread *thread =
		task && task->bpf_storage ? bpf_task_storage_get(&threads, task, NULL, 0) : NULL;
	struct open_call *open = thread ? innermost_call(thread) : NULL;

	if (open && open->record.start_ns && !open->record.end_ns)
		bpf_seq_write(context->meta->seq, &open->record, sizeof(open->record));
	return 0;
}
