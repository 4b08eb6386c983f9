/* An ELF file that someone else controls. It is read, never mapped: a mapping would get probes. */
#pragma once

#include "user/base/base.h"

#include "uprobes/instruction.h"

#include <gelf.h>

enum {
	MAX_SECTION_BYTES = 256 << 20 /* PyTorch's largest symbol table is a quarter of this */
};

struct elf_file;

struct elf_symbol {
	const char *name;
	uint64_t address;
	uint64_t size;
	bool is_function;
	bool is_global;
};

struct elf_function {
	const char *name;
	uint64_t offset; /* in the file */
	uint64_t size;
};

/* NULL unless it is an ELF file for this machine. `fd` must stay open. */
struct elf_file *elf_file__new(int fd);
void elf_file__free(struct elf_file *file);
DEFINE_AUTO(elf_file)

/* For libdw, which reads sections whole: ask for their sizes first. */
Elf *elf_file__handle(struct elf_file *file);
/* Of the sections whose names begin so, once they are uncompressed. */
uint64_t elf_file__size_of(struct elf_file *file, const char *prefix);
/* Of GElf_Phdr. */
GArray *elf_file__segments(struct elf_file *file);
/* What the file has at an address before it runs. */
bool elf_file__read(struct elf_file *file, uint64_t address, void *buffer, size_t size);

/* Of struct elf_symbol: the functions and variables that it defines. */
GArray *elf_file__symbols(struct elf_file *file, bool exported_only);
/* False unless the symbol is of code in the file. */
bool elf_file__function(struct elf_file *file, const struct elf_symbol *symbol,
                        struct elf_function *function);
/* Of struct elf_function: those that it exports. All names last as long as the file. */
GArray *elf_file__functions(struct elf_file *file);

/* Valid until the next call. */
bool elf_file__code(struct elf_file *file, const struct elf_function *function, struct code *code);

/* Of the first instruction that a program runs, or 0. */
uint64_t elf_file__entry_offset(struct elf_file *file);

/* Colon-separated RPATH or RUNPATH, or NULL. */
const char *elf_file__run_path(struct elf_file *file);

/* Any process can hit a site, so it is enough that the kernel offers them and the file allows them.
 */
bool elf_file__may_have_shadow_stack(struct elf_file *file);
bool kernel_offers_shadow_stacks(void);
