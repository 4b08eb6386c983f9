/* What a probe is told about its site: one 64-bit cookie, and one spec for each export. */
#pragma once

#include <linux/types.h>

enum site_role {
	SITE_ENTRY,       /* an exit site will complete the call */
	SITE_ENTRY_ONLY,  /* an error site speaks up if the call fails */
	SITE_ENTRY_BLIND, /* nothing will tell how the call ended */
	SITE_EXIT,
	SITE_ERROR,
};

#ifdef __aarch64__
enum {
	REGISTER_ARGUMENTS = 8,
	RETURN_ADDRESS_BYTES = 0, /* on the stack */
	SAVED_REGISTERS = 34,
};
#else
enum {
	REGISTER_ARGUMENTS = 6,
	RETURN_ADDRESS_BYTES = 8,
	SAVED_REGISTERS = 21,
};
#endif

/* Above these bits arm64 signs return addresses. */
#define USER_ADDRESS_MASK ((1ULL << 48) - 1)

/* When a call returns at once from its entry site: by the zero flag, or a register's being 0. */
enum guard {
	GUARD_NONE,
	GUARD_IF_EQUAL,
	GUARD_IF_NOT_EQUAL,
};

enum {
	SITE_MAX_APIS = 1 << 12,
	SITE_MAX_STACK_WORDS = (1 << 8) - 1,
	SITE_MAX_GUARD_RESULT = (1 << 10) - 1,
	SITE_MAX_ARGUMENTS = 11,
	GUARD_TESTS_FLAGS = 31,
};

union site_cookie {
	__u64 bits;
	struct {
		__u64 api : 12;
		__u64 role : 3;
		__u64 guard : 2;
		__u64 guard_result : 10;
		__u64 stack_words : 8;
		__u64 result_register : 5; /* at an entry, the guard's */
		/* Of the link, so that old and new links can overlap. 0: never replaced. */
		__u64 generation : 24;
	};
};

/* Without multi links a whole set of sites shares one cookie, and a map has each site's own. */
struct site_key {
	__u64 set;
	__u64 offset;
};

/* The arguments that we keep, whatever their place in an export's signature. */
enum slot {
	SLOT_STREAM,
	SLOT_SUBJECT, /* the kernel, graph, event, context, allocation or destination */
	SLOT_OTHER,   /* the source, owner or device */
	SLOT_SIZE,
	SLOT_COUNT,
	SLOT_BLOB, /* points to a name, a description or an array, which is copied */
	SLOT_TOTAL,
	SLOT_STACK_POINTER = SLOT_STREAM, /* outside libcuda */
};

enum geometry_source {
	GEOMETRY_NONE,
	GEOMETRY_IN_ARGUMENTS,
	GEOMETRY_IN_CONFIG,
};

enum api_trait {
	API_KEEPS_STATE = 1 << 0, /* later calls cannot be understood without it */
	API_INITIALISES = 1 << 1,
	API_BLOB_IS_TEXT = 1 << 2,
	API_BLOB_IS_ARRAY = 1 << 3, /* of SLOT_COUNT elements */
	API_BLOB_IS_WIDE = 1 << 4,
	API_BLOB_IS_ATTRIBUTES = 1 << 5, /* NVTX's, which point to the text */
	API_LAUNCHES = 1 << 6,
	API_GIVES_KERNEL = 1 << 7,
	API_HAS_STACK = 1 << 8,
	API_SAMPLES_STACKS = 1 << 9,
	API_OF_LIBRARY = 1 << 10,
	API_TIMED_BY_STACK = 1 << 11, /* the stack pointer pairs its entry with its exit */
	API_OUTLASTS_RECORDING = 1 << 12,
};

struct api_spec {
	__u8 position[SLOT_TOTAL]; /* of the argument, from 1; 0 if there is none */
	__u8 outputs;              /* slots that point to a value which the call returns */
	__u8 stack_arguments;
	__u8 geometry;
	__u16 traits;
	__u16 blob_size;
	__u32 subject_field; /* if not 0, the int this far into the subject goes in SLOT_OTHER */
};
