/* Finds the separate files that hold a binary's debug information, only within the target's root.
 */
#pragma once

#include "user/symbols/binary.h"
#include "user/symbols/elf_file.h"

#include <elfutils/libdw.h>

struct debug_file {
	int fd;
	struct elf_file *elf;
};

/* By build ID or by its debug link. NULL if there is none that matches. */
struct debug_file *debug_file__of(const struct binary *binary, struct elf_file *elf);
/* The file that dwz has moved shared entries to. */
struct debug_file *debug_file__shared(const struct binary *binary, const char *path,
                                      const void *build_id, size_t size);
void debug_file__free(struct debug_file *file);
DEFINE_AUTO(debug_file)
