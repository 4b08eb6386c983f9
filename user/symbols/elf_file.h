/* An ELF file that someone else controls. It is read, never mapped: a mapping would get probes. */
#pragma once

#include "user/base/base.h"

#include "uprobes/instruction.h"

struct elf_file;

struct elf_function {
	const char *name;
	uint64_t offset; /* in the file */
	uint64_t size;
};

/* NULL unless it is an ELF file for this machine. `fd` must stay open. */
struct elf_file *elf_file__new(int fd);
void elf_file__free(struct elf_file *file);
DEFINE_AUTO(elf_file)

/* Of struct elf_function, whose names last as long as the file. */
GArray *elf_file__functions(struct elf_file *file, bool exported_only);

/* Valid until the next call. */
bool elf_file__code(struct elf_file *file, const struct elf_function *function, struct code *code);

/* Of the first instruction that a program runs, or 0. */
uint64_t elf_file__entry_offset(struct elf_file *file);

/* Colon-separated RPATH or RUNPATH, or NULL. */
const char *elf_file__run_path(struct elf_file *file);

/* Whether it declares itself fit for shadow stacks. */
bool elf_file__allows_shadow_stack(struct elf_file *file);
