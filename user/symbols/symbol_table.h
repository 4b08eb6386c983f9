/* Finds the function that an address is in. */
#pragma once

#include "user/symbols/elf_file.h"

/* Orders an array of struct elf_symbol, and keeps the best name of each function. */
void symbol_table__prepare(GArray *symbols);
/* Demangled, and without what the compiler adds for its copies. NULL, or the caller frees it. */
char *symbol_table__name_at(const GArray *symbols, uint64_t address);

/* The running kernel's. Empty if it hides its addresses from us. */
GArray *symbol_table__of_kernel(GStringChunk *names);
