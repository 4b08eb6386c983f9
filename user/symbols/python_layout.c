#include "user/symbols/python_layout.h"

enum {
	FIRST_FIXED = 9,
	FIRST_DESCRIBED = 13,
	DESCRIPTION_WORDS = 96,
	MAX_OFFSET = 1 << 20,
};

#define FIXED_STRINGS(data)                                                                        \
	.bytes_size = 16, .bytes_data = 32, .string_length = 16, .string_state = 32,               \
	.string_ascii_data = data, .string_kind_shift = 2

/* clang-format off */
static const struct python_layout fixed[] = {
	{ 9, .runtime_interpreters = 32, .interpreter_threads = 8, .interpreter_collecting = 816,
	  .thread_next = 8, .thread_interpreter = 16, .thread_id = 176, .thread_frame = 24,
	  .frame_previous = 24, .frame_code = 32, .frame_instruction = 104,
	  .code_name = 112, .code_file = 104, .code_line_table = 120, .code_first_line = 40,
	  FIXED_STRINGS(48) },
	{ 10, .runtime_interpreters = 32, .interpreter_threads = 8, .interpreter_collecting = 816,
	  .thread_next = 8, .thread_interpreter = 16, .thread_id = 176, .thread_frame = 24,
	  .frame_previous = 24, .frame_code = 32, .frame_instruction = 96,
	  .code_name = 112, .code_file = 104, .code_line_table = 120, .code_first_line = 40,
	  FIXED_STRINGS(48) },
	{ 11, .runtime_interpreters = 40, .interpreter_threads = 16, .interpreter_collecting = 848,
	  .thread_next = 8, .thread_interpreter = 16, .thread_id = 152, .thread_frame = 56, .c_frame_frame = 8,
	  .frame_previous = 48, .frame_code = 32, .frame_instruction = 56, .frame_mark = 68,
	  .code_name = 120, .code_file = 112, .code_line_table = 136, .code_first_line = 72,
	  .code_instructions = 184, FIXED_STRINGS(48) },
	{ 12, .runtime_interpreters = 40, .interpreter_threads = 72, .interpreter_collecting = 312,
	  .thread_next = 8, .thread_interpreter = 16, .thread_id = 136, .thread_frame = 56,
	  .frame_previous = 8, .frame_instruction = 56, .frame_mark = 70,
	  .code_name = 120, .code_file = 112, .code_line_table = 136, .code_first_line = 68,
	  .code_instructions = 192, FIXED_STRINGS(40) },
};

/* From 3.13 the runtime begins with _Py_DebugOffsets. These are the numbers of its words. */
static const struct description {
	struct python_layout words;
	uint32_t interpreter_collector;
} descriptions[] = {
	{ { .runtime_interpreters = 5, .interpreter_next = 8, .interpreter_threads = 9,
	    .interpreter_collecting = 72, .thread_next = 21, .thread_interpreter = 22,
	    .thread_id = 24, .thread_frame = 23,
	    .frame_previous = 29, .frame_code = 30, .frame_instruction = 31, .frame_mark = 33,
	    .code_name = 36, .code_file = 35, .code_line_table = 38, .code_first_line = 39,
	    .code_instructions = 43, .bytes_size = 65, .bytes_data = 66,
	    .string_length = 69, .string_state = 68, .string_ascii_data = 70 }, 10 },
	{ { .runtime_interpreters = 5, .interpreter_next = 8, .interpreter_threads = 9,
	    .interpreter_collecting = 82, .thread_next = 24, .thread_interpreter = 25,
	    .thread_id = 27, .thread_frame = 26,
	    .frame_previous = 32, .frame_code = 33, .frame_instruction = 34, .frame_mark = 36,
	    .code_name = 41, .code_file = 40, .code_line_table = 43, .code_first_line = 44,
	    .code_instructions = 48, .code_copies = 49, .frame_copy_index = 38,
	    .bytes_size = 75, .bytes_data = 76,
	    .string_length = 79, .string_state = 78, .string_ascii_data = 80 }, 11 },
};
/* clang-format on */

static const struct elf_symbol *find(const GArray *symbols, const char *name)
{
	FOR_EACH_ITEM(struct elf_symbol, symbol, symbols)
		if (!strcmp(symbol->name, name))
			return symbol;
	return NULL;
}

/* Before 3.11 there is no such constant, but each version has functions that are new in it. */
static uint32_t minor_version(struct elf_file *elf, const GArray *symbols)
{
	const struct elf_symbol *version = find(symbols, "Py_Version");
	uint32_t number;

	if (version)
		return elf_file__read(elf, version->address, &number, sizeof(number))
		               ? number >> 16 & 0xff
		               : 0;
	return find(symbols, "Py_IsNone") ? 10 : find(symbols, "PyFrame_GetBack") ? 9 : 0;
}

static bool read_description(struct elf_file *elf, uint32_t version, struct python_process *python)
{
	const struct description *description = &descriptions[version - FIRST_DESCRIBED];
	uint32_t fields[sizeof(struct python_layout) / sizeof(uint32_t)];
	uint64_t words[DESCRIPTION_WORDS];

	if (!elf_file__read(elf, python->runtime, words, sizeof(words)) ||
	    memcmp(words, "xdebugpy", sizeof(words[0])) != 0)
		return false;
	memcpy(fields, &description->words, sizeof(fields));
	for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
		fields[i] = fields[i] ? words[fields[i]] % MAX_OFFSET : 0;
	memcpy(&python->layout, fields, sizeof(fields));

	bool is_free_threaded = words[2];

	python->layout.minor_version = version;
	python->layout.interpreter_collecting +=
		words[description->interpreter_collector] % MAX_OFFSET;
	python->layout.string_kind_shift = is_free_threaded && version > 13 ? 8 : 2;
	return true;
}

enum python_verdict python_layout__find(struct elf_file *elf, const GArray *symbols,
                                        struct python_process *python)
{
	const struct elf_symbol *runtime = find(symbols, "_PyRuntime");

	if (!runtime)
		return PYTHON_ABSENT;

	uint32_t version = minor_version(elf, symbols);

	*python = (struct python_process){ runtime->address, runtime->size };
	if (version < FIRST_FIXED || version >= FIRST_DESCRIBED + G_N_ELEMENTS(descriptions))
		return PYTHON_UNSUPPORTED;
	if (version >= FIRST_DESCRIBED)
		return read_description(elf, version, python) ? PYTHON_FOUND : PYTHON_UNSUPPORTED;
	python->layout = fixed[version - FIRST_FIXED];
	return PYTHON_FOUND;
}
