/* The file, line and inlined functions at an address, from DWARF. */
#pragma once

#include "user/symbols/debug_file.h"

struct source_frame {
	const char *function; /* as the linker would have it; each of these may be NULL or 0 */
	const char *file;
	const char *folder; /* that `file` is relative to */
	int line;
};

/* NULL if `elf` has no debug information. */
struct source_lines *source_lines__new(const struct binary *binary, struct elf_file *elf);
void source_lines__free(struct source_lines *lines);
DEFINE_AUTO(source_lines)

/* Of struct source_frame, the innermost first. Only the last was not inlined. */
GArray *source_lines__at(struct source_lines *lines, uint64_t address);
