/* Finds the strings that a kernel's handle leads to, knowing nothing of the driver's layout. */
#pragma once

#include "user/base/base.h"

enum handle_type {
	HANDLE_UNKNOWN,
	HANDLE_FUNCTION,
	HANDLE_KERNEL,
	HANDLE_TYPES,
};

enum {
	SEARCHED_WORDS = 64
};

/* The way from a handle to a string. A smaller number is a shorter way. */
union name_path {
	uint16_t number;
	struct {
		uint16_t last : 6;  /* the word that holds the string or its address */
		uint16_t first : 6; /* the word of the handle that leads to the second object */
		uint16_t is_pointer : 1;
		uint16_t in_second_object : 1;
	};
};

enum {
	NAME_PATHS = 1 << 14
};

struct candidate {
	union name_path path;
	char *text; /* an interned GRefString */
};

struct findings {
	uint64_t handle;
	uint64_t pointer_words; /* a bit for each word of the handle that points somewhere */
	GArray *candidates;
};

/* Gives the number of bytes that it could read from the start. */
typedef size_t memory_reader(void *context, uint64_t address, void *buffer, size_t size);

struct findings name_search__run(uint64_t handle, memory_reader *read, void *context);
void findings__clear(struct findings *findings);
