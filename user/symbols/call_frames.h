/* Steps from a function's registers to its caller's, by the rules that libdw has decoded. */
#pragma once

#include "bpf/stack_records.h"
#include "user/base/base.h"

#include <elfutils/libdw.h>

/* DWARF's numbers. */
enum {
#ifdef __aarch64__
	REGISTER_RETURN_ADDRESS = 30,
	REGISTER_STACK_POINTER = 31,
	REGISTER_PC = 32,
#else
	REGISTER_STACK_POINTER = 7,
	REGISTER_RETURN_ADDRESS = 16,
	REGISTER_PC = 16,
#endif
	REGISTERS,
};

struct frame_state {
	uint64_t registers[REGISTERS];
	bool was_interrupted; /* its PC is of the next instruction to run, and no return address */
};

/* Pages of a stack, the lowest first. */
struct stack_memory {
	const struct page_piece *pages;
	size_t count;
};

enum unwinding {
	UNWOUND,
	UNWOUND_TO_END,
	UNWINDING_FAILED,
};

struct frame_state frame_state__from_saved(const __u64 saved[SAVED_REGISTERS]);
enum unwinding frame_state__unwind(struct frame_state *state, Dwarf_Frame *rules,
                                   struct stack_memory memory);
