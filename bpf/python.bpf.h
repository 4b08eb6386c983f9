/*
 * Reads a thread's Python frames, and the code objects that they run. Both are read at the moment
 * of the event, since a code object can be freed, and its process gone, a moment later.
 */
#pragma once

#include "bpf/pieces.bpf.h"

enum {
	MAX_KNOWN_CODES = 1 << 16,
	FRAME_OWNED_BY_C = 3, /* and above */
	POINTER_TAG_MASK = 7,
	STRING_COMPACT = 1 << 3, /* these come after the three bits of the kind */
	STRING_ASCII = 1 << 4,
	STRING_UTF8_FIELDS_BYTES = 16,
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 8192);
	__type(key, __u32);
	__type(value, struct python_process);
} pythons SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MAX_KNOWN_CODES);
	__type(key, __u64);
	__type(value, __u8);
} sent_codes SEC(".maps");

struct python_thread {
	__u64 state;
	__u64 interpreter;
};

/* Spares a walk through the interpreter's list. An entry can be stale, and is checked. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1 << 14);
	__type(key, __u64);
	__type(value, struct python_thread);
} python_threads SEC(".maps");

/* User space changes it when it forgets the codes, so that each is sent again. */
__u64 code_epoch;

/* Old kernels take a key only from the stack. */
INLINE const struct python_process *python_of(__u32 pid)
{
	return bpf_map_lookup_elem(&pythons, &pid);
}

INLINE __u64 mix(__u64 hash, __u64 word)
{
	return (hash ^ hash >> 29 ^ word) * 0x9e3779b97f4a7c15;
}

/* Moves from a thread state to its innermost frame, if it has one. */
INLINE bool enter_python_thread(struct task_struct *other, struct taking *taking,
                                const struct python_layout *layout)
{
	__u64 frame = read_word(other, taking->cursor + layout->thread_frame);

	if (layout->minor_version == 11 || layout->minor_version == 12)
		frame = read_word(other, frame + layout->c_frame_frame);
	if (!frame)
		return false;
	if ((__u32)read_word(other, taking->limit + layout->interpreter_collecting))
		taking->flags |= STACK_COLLECTS_GARBAGE;
	taking->cursor = frame;
	return true;
}

INLINE bool recall_python_thread(struct task_struct *other, struct taking *taking,
                                 const struct python_layout *layout)
{
	__u64 key = mix(mix(0, taking->pid), taking->thread_pointer);
	const struct python_thread *known = bpf_map_lookup_elem(&python_threads, &key);

	if (!known)
		return false;
	taking->cursor = known->state;
	taking->limit = known->interpreter;
	return is_pthread_at(read_word(other, taking->cursor + layout->thread_id),
	                     taking->thread_pointer) &&
	       read_word(other, taking->cursor + layout->thread_interpreter) == taking->limit &&
	       enter_python_thread(other, taking, layout);
}

/* The GIL is often released, so the thread is known by its pthread_t. */
INLINE enum step seek_python_thread(struct task_struct *other, struct taking *taking,
                                    const struct python_layout *layout)
{
	if (!taking->limit)
		return STEP_FAILED;
	if (!taking->cursor) {
		taking->limit = read_word(other, taking->limit + layout->interpreter_next);
		taking->cursor = read_word(other, taking->limit + layout->interpreter_threads);
		return STEP_GO_ON;
	}

	struct python_thread thread = { taking->cursor, taking->limit };
	__u64 id = read_word(other, thread.state + layout->thread_id);
	bool is_sought = is_pthread_at(id, taking->thread_pointer);
	__u64 key = mix(mix(0, taking->pid), is_sought ? taking->thread_pointer : id);

	/* Who looks in from outside will want the other threads next. */
	if (other || is_sought)
		bpf_map_update_elem(&python_threads, &key, &thread, BPF_ANY);
	if (is_sought && enter_python_thread(other, taking, layout))
		return STEP_DONE;
	taking->cursor = read_word(other, thread.state + layout->thread_next);
	return STEP_GO_ON;
}

INLINE void read_string(struct task_struct *other, const struct python_layout *layout,
                        __u64 address, struct python_string *string)
{
	__u64 state = read_word(other, address + layout->string_state) >>
	              (layout->string_kind_shift & 31);
	__u64 width = state & 7;
	__u64 size = read_word(other, address + layout->string_length) * width;

	address += layout->string_ascii_data;
	if (!(state & STRING_ASCII))
		address += STRING_UTF8_FIELDS_BYTES + (layout->minor_version < 12 ? 8 : 0);
	PIN(size);
	if (size > PYTHON_STRING_BYTES)
		size = PYTHON_STRING_BYTES;
	string->size = size;
	string->width = state & STRING_COMPACT ? width : 0;
	if (!read_memory(other, string->bytes, size, address))
		string->width = 0;
}

struct code_fields {
	__u64 id, name, file, line_table, first_line;
};

INLINE void send_code(struct task_struct *other, const struct taking *taking,
                      const struct python_layout *layout, const struct code_fields *code)
{
	struct code_piece *piece = reserve_piece(taking, PIECE_PYTHON_CODE, sizeof(*piece));
	const __u8 sent = true;

	if (!piece)
		return;
	piece->id = code->id;
	piece->minor_version = layout->minor_version;
	piece->first_line = (__s32)code->first_line;
	read_string(other, layout, code->name, &piece->name);
	read_string(other, layout, code->file, &piece->file);

	__u64 size = read_word(other, code->line_table + layout->bytes_size);

	PIN(size);
	if (size > PYTHON_LINE_TABLE_BYTES)
		size = PYTHON_LINE_TABLE_BYTES;
	piece->line_table_size = size;
	if (!read_memory(other, piece->line_table, size, code->line_table + layout->bytes_data))
		piece->line_table_size = 0;

	bool is_whole = piece->name.width && piece->file.width && piece->line_table_size;

	submit(piece);
	if (is_whole)
		bpf_map_update_elem(&sent_codes, &code->id, &sent, BPF_ANY);
}

/* An address can serve for another code object later, so the id covers the fields too. */
INLINE __u64 identify_code(struct task_struct *other, const struct taking *taking,
                           const struct python_layout *layout, __u64 address)
{
	struct code_fields code = {
		.name = read_word(other, address + layout->code_name),
		.file = read_word(other, address + layout->code_file),
		.line_table = read_word(other, address + layout->code_line_table),
		.first_line = (__u32)read_word(other, address + layout->code_first_line),
	};

	code.id = mix(mix(mix(code_epoch, taking->pid), address), code.name);
	code.id = mix(mix(mix(code.id, code.file), code.line_table), code.first_line) | 1;
	if (!bpf_map_lookup_elem(&sent_codes, &code.id))
		send_code(other, taking, layout, &code);
	return code.id;
}

INLINE __u64 first_instruction(struct task_struct *other, const struct python_layout *layout,
                               __u64 frame, __u64 code)
{
	if (!layout->code_copies)
		return code + layout->code_instructions;

	__u32 index = read_word(other, frame + layout->frame_copy_index);

	/* The array begins with its length. */
	return read_word(other, read_word(other, code + layout->code_copies) + 8 + 8ULL * index);
}

INLINE enum step send_python_frame(struct task_struct *other, struct taking *taking,
                                   const struct python_layout *layout)
{
	__u64 frame = taking->cursor, id = 0;
	__u64 code = read_word(other, frame + layout->frame_code) & ~(__u64)POINTER_TAG_MASK;
	__u64 instruction = read_word(other, frame + layout->frame_instruction);
	__u8 mark = read_word(other, frame + layout->frame_mark);
	__u32 version = layout->minor_version;

	if (version < 12 || mark < FRAME_OWNED_BY_C) {
		if (!code)
			return STEP_FAILED;
		id = identify_code(other, taking, layout, code);
	}

	struct frame_piece *piece = reserve_piece(taking, PIECE_PYTHON_FRAME, sizeof(*piece));

	if (!piece)
		return STEP_FAILED;
	piece->code = id;
	piece->is_entry = version < 11 || (version == 11 ? mark : !id);
	piece->instruction = version > 10
	                             ? instruction - first_instruction(other, layout, frame, code)
	                             : instruction << (version == 10);
	submit(piece);
	if (!read_memory(other, &taking->cursor, sizeof(__u64), frame + layout->frame_previous))
		return STEP_FAILED;
	return taking->cursor ? STEP_GO_ON : STEP_DONE;
}
