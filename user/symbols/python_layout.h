/* Recognises CPython 3.9 and later in a file, and tells where it keeps its frames. */
#pragma once

#include "bpf/stack_records.h"
#include "user/symbols/elf_file.h"

enum python_verdict {
	PYTHON_ABSENT,
	PYTHON_UNSUPPORTED,
	PYTHON_FOUND,
};

/* `symbols` are the file's. The runtime's address is the file's too, and needs its bias. */
enum python_verdict python_layout__find(struct elf_file *elf, const GArray *symbols,
                                        struct python_process *python);
