/* Our parsers, each behind one function of bytes. libFuzzer calls them, and so does a seeded test.
 */
#pragma once

#include "user/base/base.h"

struct fuzz_target {
	const char *name;
	GBytes *(*seed)(void);
	/* True if the input was good enough to get a result. */
	bool (*run)(const uint8_t *bytes, size_t size);
	int quick_rounds;
};

extern const struct fuzz_target x86_64_sites, aarch64_sites, name_learning, python_frames,
	elf_files, gpu_notes, trace_reader;

#define FUZZ_TARGETS                                                                               \
	{                                                                                          \
		&x86_64_sites, &aarch64_sites, &name_learning, &python_frames, &elf_files,         \
			&gpu_notes, &trace_reader                                                  \
	}

/* Fills a struct from the front of the input, with zeros once that has run out. */
static inline void take_bytes(void *into, size_t wanted, const uint8_t **bytes, size_t *size)
{
	size_t taken = MIN(wanted, *size);

	memset(into, 0, wanted);
	if (taken)
		memcpy(into, *bytes, taken);
	*bytes += taken;
	*size -= taken;
}
