/* How the pieces of a stack are read from a thread, and sent. */
#pragma once

#include "bpf/machine.bpf.h"
#include "bpf/stack_records.h"

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, STACK_RING_BYTES);
} stack_pieces SEC(".maps");

__u64 lost_stacks;

/* What every step of taking one stack needs. */
struct taking {
	struct piece_header header;
	__u32 pid;
	__u32 flags;
	__u64 thread_pointer;
	__u64 cursor; /* the next page, Python thread or Python frame */
	__u64 limit;  /* the top of the stack, or the Python interpreter */
};

/* A step gives one of these. Loops call it until it does not say to go on. */
enum step {
	STEP_GO_ON,
	STEP_DONE,
	STEP_FAILED,
};

/* `other` is NULL for the current thread. Only a program that may sleep can read another. */
INLINE bool read_memory(struct task_struct *other, void *buffer, __u32 size, __u64 address)
{
	return !(other ? bpf_copy_from_user_task(buffer, size, (void *)address, other, 0)
	               : bpf_probe_read_user(buffer, size, (void *)address));
}

/* 0 if it cannot be read. */
INLINE __u64 read_word(struct task_struct *other, __u64 address)
{
	__u64 word = 0;

	read_memory(other, &word, sizeof(word), address);
	return word;
}

INLINE void *reserve_piece(const struct taking *taking, enum piece_type type, const __u32 size)
{
	struct piece_header *header = bpf_ringbuf_reserve(&stack_pieces, size, 0);

	if (header) {
		*header = taking->header;
		header->type = type;
	}
	return header;
}

/* The rest is for the stacks that have been begun. */
INLINE bool has_room_for_stack(void)
{
	return bpf_ringbuf_query(&stack_pieces, BPF_RB_AVAIL_DATA) < STACK_RING_BYTES / 4 * 3;
}
