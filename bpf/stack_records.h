/*
 * A stack travels in pieces, through a ring of its own: pages of raw memory, Python frames, kernel
 * frames, and last the registers. Pieces of different stacks can come between them.
 */
#pragma once

#include "bpf/site.h"

#include <linux/types.h>

enum {
	STACK_RING_BYTES = 16 << 20,
	STACK_PAGE_BYTES = 4096,
	MAX_STACK_PAGES = 64,
	MAX_KERNEL_FRAMES = 64,
	MAX_PYTHON_FRAMES = 512,
	MAX_PYTHON_THREADS = 2560,
	PYTHON_STRING_BYTES = 1024,
	PYTHON_LINE_TABLE_BYTES = 16 << 10,
};

enum piece_type {
	PIECE_PAGE,
	PIECE_PYTHON_CODE,
	PIECE_PYTHON_FRAME,
	PIECE_KERNEL_FRAMES,
	PIECE_END,
};

enum stack_purpose {
	STACK_OF_CALL,
	STACK_OF_WAIT,
	STACK_OF_SNAPSHOT,
	STACK_OF_SAMPLE,
};

struct piece_header {
	__u8 type;
	__u8 purpose;
	__u16 unused;
	__u32 tid;
	__u64 time_ns; /* when the call or the wait began, or of the snapshot or sample */
};

struct page_piece {
	struct piece_header header;
	__u64 address;
	__u8 bytes[STACK_PAGE_BYTES];
};

struct python_string {
	__u32 size;
	__u32 width; /* bytes for each character; 0 if it could not be read */
	__u8 bytes[PYTHON_STRING_BYTES];
};

/* Sent before the first frame that runs this code. */
struct code_piece {
	struct piece_header header;
	__u64 id;
	__u32 minor_version;
	__s32 first_line;
	__u64 line_table_size;
	struct python_string name;
	struct python_string file;
	__u8 line_table[PYTHON_LINE_TABLE_BYTES];
};

/* The innermost comes first. */
struct frame_piece {
	struct piece_header header;
	__u64 code;        /* 0 for a frame that only marks a call from C */
	__s32 instruction; /* in bytes from the start of the code */
	__u32 is_entry;    /* the outermost that one call of the interpreter runs */
};

struct kernel_piece {
	struct piece_header header;
	__s64 size;
	__u64 addresses[MAX_KERNEL_FRAMES];
};

enum stack_flag {
	STACK_HAS_REGISTERS = 1 << 0,
	STACK_PYTHON_CUT_OFF = 1 << 1,
	STACK_COLLECTS_GARBAGE = 1 << 2, /* some thread of its interpreter does */
	STACK_OF_STRANGER = 1 << 3,      /* a process that is sampled but not selected */
};

struct end_piece {
	struct piece_header header;
	__u64 taken_ns;
	__u32 pid;
	__u32 flags;
	char name[16];
	__u64 registers[SAVED_REGISTERS]; /* struct pt_regs */
};

/* Where CPython keeps what we read. Each field is an offset into the object that it names. */
struct python_layout {
	__u32 minor_version;
	__u32 runtime_interpreters;
	__u32 interpreter_next;
	__u32 interpreter_threads;
	__u32 interpreter_collecting;
	__u32 thread_next;
	__u32 thread_interpreter;
	__u32 thread_id;
	__u32 thread_frame;
	__u32 c_frame_frame; /* 3.11 and 3.12 have this object between thread and frame */
	__u32 frame_previous;
	__u32 frame_code;
	__u32 frame_instruction;
	__u32 frame_mark; /* `is_entry` in 3.11, then `owner` */
	__u32 code_name;
	__u32 code_file;
	__u32 code_line_table;
	__u32 code_first_line;
	__u32 code_instructions;
	__u32 code_copies; /* only without the GIL: each thread runs its own copy of the code */
	__u32 frame_copy_index;
	__u32 bytes_size;
	__u32 bytes_data;
	__u32 string_length;
	__u32 string_state;
	__u32 string_ascii_data;
	__u32 string_kind_shift; /* in bits, within the state */
};

/* A value of the `pythons` map, whose key is the PID. */
struct python_process {
	__u64 runtime; /* the address of _PyRuntime */
	__u64 runtime_size;
	struct python_layout layout;
};
