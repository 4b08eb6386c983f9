/* The libcuda exports that we time, and what their arguments mean. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "bpf/site.h"

enum operation {
	OP_OTHER,
	OP_INIT,
	OP_PROFILER_START,
	OP_PROFILER_STOP,
	OP_DEVICE_UUID,

	OP_LAUNCH,
	OP_GRAPH_LAUNCH,
	OP_COPY,
	OP_MEMSET,
	OP_ENQUEUE, /* any other work for a stream */

	OP_SYNC_CONTEXT,
	OP_SYNC_STREAM,
	OP_SYNC_EVENT,
	OP_EVENT_RECORD,
	OP_STREAM_WAIT,
	OP_EVENT_DESTROY,

	OP_ALLOC,
	OP_FREE,
	OP_RETAIN,
	OP_MAP,
	OP_UNMAP,

	OP_MODULE_LOAD,
	OP_MODULE_UNLOAD,
	OP_LIBRARY_MODULE,
	OP_GET_FUNCTION,
	OP_GET_KERNEL,
	OP_KERNEL_FUNCTION,

	OP_CONTEXT_CREATE,
	OP_CONTEXT_DESTROY,
	OP_PRIMARY_RETAIN,
	OP_PRIMARY_RELEASE,
	OP_PRIMARY_RESET,
	OP_GREEN_CREATE,
	OP_CONTEXT_ALIAS,
	OP_CONTEXT_SET,
	OP_CONTEXT_PUSH,
	OP_CONTEXT_POP,
	OP_STREAM_CREATE,
	OP_STREAM_DESTROY,

	OP_CAPTURE_BEGIN,
	OP_CAPTURE_END,
	OP_GRAPH_COPY, /* clone, instantiate or update: the subject takes the other's kernels */
	OP_GRAPH_EDIT, /* of the subject, or of a node in some graph if there is no subject */
	OP_GRAPH_DESTROY,

	/* Of other libraries. */
	OP_NVTX_MARK,
	OP_NVTX_PUSH,
	OP_NVTX_POP,
	OP_NVTX_START,
	OP_NVTX_END,
	OP_NVTX_SHIM,
	OP_NCCL,
	OP_GPU_NOTES,
	OP_PROBE,
};

/* What an allocation makes, or what one end of a copy is. */
enum memory_kind {
	MEMORY_UNKNOWN,
	MEMORY_HOST, /* pinned or pageable */
	MEMORY_PAGEABLE,
	MEMORY_PINNED,
	MEMORY_DEVICE,
	MEMORY_MANAGED,
	MEMORY_ARRAY,
	MEMORY_KINDS,
};

/* What SLOT_BLOB points to, or where a launch's geometry is. */
enum layout {
	LAYOUT_NONE,
	LAYOUT_LAUNCH_ARGUMENTS,
	LAYOUT_LAUNCH_CONFIG,
	LAYOUT_LAUNCH_LIST,
	LAYOUT_NAME,
	LAYOUT_WIDE_NAME,
	LAYOUT_NVTX_ATTRIBUTES,
	LAYOUT_BYTES,
	LAYOUT_SIZES,
	LAYOUT_UUID,
	LAYOUT_COPY_2D,
	LAYOUT_COPY_3D,
	LAYOUT_COPY_3D_OPS,
	LAYOUT_ARRAY_2D,
	LAYOUT_ARRAY_3D,
	LAYOUT_ALLOCATION_PROPERTIES,
};

enum export_flag {
	EXPORT_ASYNC = 1 << 0,  /* only queues work, so `--light` does not time it */
	EXPORT_RARE = 1 << 1,   /* probed in every process, even beside a neighbour */
	EXPORT_HAS_V1 = 1 << 2, /* the name without _v2 is the same with 32-bit sizes */
};

/*
 * A signature has a letter for each argument, and may stop after the last that matters. A capital
 * is a pointer through which the call returns that value.
 *
 *   s stream   h subject   o other   i other, as an int   n size
 *   c count    u count, as an int    b blob               . ignored
 */
struct export
{
	const char *name;
	enum operation operation;
	const char *signature;
	unsigned int flags;
	enum layout layout;
	enum memory_kind to;
	enum memory_kind from;
	unsigned int element_size; /* of a memset */
};

/* One symbol of the driver. */
struct variant {
	const struct export *export; /* NULL if only its errors are watched */
	bool per_thread_stream;      /* stream 0 is the thread's own */
	bool is_v1;
};

struct variant exports__look_up(const char *symbol);
struct api_spec variant__spec(const struct variant *variant);
const struct export *exports__all(size_t *count);
/* NULL unless it is a function of NVTX, NCCL or our own libraries that we probe. */
const struct export *exports__of_libraries(const char *symbol);
extern const struct export probed_by_name;

/* The name that reports use for all variants of an export. The caller frees it. */
char *exports__folded_name(const char *symbol);

/* Whether programs poll it, so that "not ready" is no failure and must not trap. */
bool exports__is_polled(const char *symbol);

static inline bool export__has(const struct export *export, char letter)
{
	return __builtin_strchr(export->signature, letter);
}
