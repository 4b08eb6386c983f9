/* What libgpbpf-cupti.so hands to gpbpf: batches of notes, through a probe point. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A failure is told as the name of a mapping, which a recorder that comes later can still see. */
#define GPU_PROBLEM_PREFIX "gpbpf-cupti: "

enum gpu_note_type {
	GPU_NOTE_KERNEL,
	GPU_NOTE_COPY,
	GPU_NOTE_MEMSET,
	GPU_NOTE_CALL, /* `thread` was inside the call with this correlation at `start_ns` */
	GPU_NOTE_NAME, /* `bytes` of text fill the notes after it */
	GPU_NOTE_DROPPED,
};

struct gpu_note {
	uint8_t type;
	uint8_t copy_kind;
	uint16_t registers;
	uint32_t correlation;
	uint64_t start_ns, end_ns;
	uint64_t bytes; /* for a kernel, of its shared memory */
	union {
		uint32_t device;
		uint32_t thread;
	};
	uint16_t name; /* the index of its note in this batch */
	uint16_t block_threads;
};

enum {
	MAX_GPU_NOTES = (64 << 10) / sizeof(struct gpu_note),
	NO_NAME_NOTE = UINT16_MAX,
};

static inline size_t gpu_notes_for_text(size_t length)
{
	return (length + sizeof(struct gpu_note) - 1) / sizeof(struct gpu_note);
}
