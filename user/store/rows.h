/*
 * The rows of schema.sql's tables, column for column. Every field is eight bytes: an integer, which
 * may be NONE, or a string, which may be NULL. A row with a key replaces the one before it.
 */
#pragma once

#include "user/base/base.h"

enum {
	TRACE_APPLICATION_ID = 0x67706266, /* "gpbf" */
	TRACE_FORMAT_VERSION = 1,
};

enum table_id {
	TABLE_META_TEXT,
	TABLE_META_NUMBER,
	TABLE_PROCESS,
	TABLE_THREAD,
	TABLE_DIAGNOSTIC,
	TABLE_API,
	TABLE_FAILURE,
	TABLE_NAME,
	TABLE_FUNCTION,
	TABLE_DEVICE,
	TABLE_GRAPH,
	TABLE_GRAPH_KERNEL,
	TABLE_SHAPE,
	TABLE_CALL,
	TABLE_SHAPE_TOTAL,
	TABLE_ALLOCATION,
	TABLE_IDLE,
	TABLE_GPU,
	TABLE_GPU_READING,
	TABLE_GPU_ACTIVITY,
	TABLE_LOCATION,
	TABLE_STACK,
	TABLE_STACK_AT,
	TABLE_SAMPLE,
	TABLE_LABEL,
	TABLE_THREAD_STATE,

	TABLE_SNAPSHOT,
	TABLE_RANGE,
	TABLE_EXPIRY, /* only in a flight recorder */
		      /* Corrections, which apply after the rows that were added with them. */
	AMEND_CAPTURED,
	AMEND_FILTERED_CALLS,
	TABLE_COUNT,
};

struct meta_text_row {
	const char *key, *value;
};

struct meta_number_row {
	const char *key;
	int64_t value;
};

struct process_row {
	int64_t id, pid, ppid, ns_pid;
	char *name, *cmdline, *container, *job;
	int64_t rank, execed, start_ns, end_ns, exit_code, signal, partial;
};

struct thread_row {
	int64_t id, process, pid, tid;
	const char *name;
};

struct diagnostic_row {
	int64_t id;
	const char *severity, *code;
	int64_t pid, count, start_ns, end_ns;
	const char *message;
};

struct api_row {
	int64_t id;
	const char *name, *folded, *kind;
	int64_t asynchronous;
};

struct failure_row {
	int64_t api, result;
	const char *name, *meaning;
	int64_t routine;
};

struct name_row {
	int64_t id;
	const char *mangled, *demangled, *short_name;
};

struct function_row {
	int64_t id, handle, name;
	const char *source;
};

struct device_row {
	int64_t id, process, ordinal;
	char *uuid;
};

struct graph_row {
	int64_t id, handle, opaque;
};

struct graph_kernel_row {
	int64_t graph, function, count;
};

enum timing {
	TIMING_WHOLE,
	TIMING_START_ONLY,
	TIMING_END_ONLY,
};

struct shape_row {
	int64_t id, process, api, result, timing, stream, device, captured, function, graph;
	int64_t source, destination, grid[3], block[3], shared_bytes;
};

struct call_row {
	int64_t id, time_ns, duration_ns, thread, shape, bytes;
};

struct shape_total_row {
	int64_t shape, calls, total_ns;
};

struct allocation_row {
	int64_t id, call, process, device, kind, bytes, start_ns, end_ns;
};

struct idle_row {
	int64_t process, start_ns, end_ns;
};

struct gpu_row {
	int64_t id;
	const char *uuid, *name;
	int64_t memory_bytes;
	int64_t capability; /* 90 is 9.0 */
};

struct gpu_reading_row {
	int64_t time_ns, gpu, utilization, memory_bytes, power_mw, sm_mhz, memory_mhz;
	int64_t throttle_reasons;
};

/* NVML's reasons that slow a busy GPU: the power cap and brake, heat, and hardware slowdown. */
#define THROTTLE_SLOWDOWNS "0xec"

enum gpu_activity_kind {
	ACTIVITY_KERNEL,
	ACTIVITY_COPY,
	ACTIVITY_MEMSET,
};

struct gpu_activity_row {
	int64_t call, start_ns, end_ns, process, device, stream, kind, name, bytes, registers;
	int64_t shared_bytes, block_threads;
};

struct location_row {
	int64_t id;
	const char *function, *module, *file;
	int64_t line;
	const char *kind;
};

struct text_row {
	int64_t id;
	const char *text;
};

struct stack_at_row {
	int64_t time_ns, tid, stack;
};

struct sample_row {
	int64_t time_ns, process, pid, tid, stack, name;
};

enum thread_state {
	STATE_RUNNING,
	STATE_RUNNABLE,
	STATE_BLOCKED,
};

/* The parts of a state's reason that reports look for. */
#define REASON_GIL " (Python GIL)"
#define REASON_RECLAIM " (memory reclaim)"
#define REASON_THROTTLED "cgroup throttled"
#define REASON_RIVAL "CPU held by "

struct thread_state_row {
	int64_t start_ns, duration_ns, thread, state, reason, waker_tid;
};

struct snapshot_row {
	const char *moment;
	int64_t time_ns, thread;
	const char *state, *reason, *api;
};

enum range_kind {
	RANGE_NVTX,
	RANGE_NCCL,
	RANGE_OSRT,
	RANGE_PROBE,
};

enum range_style {
	STYLE_PUSH_POP,
	STYLE_START_END,
	STYLE_MARK,
};

struct range_row {
	int64_t start_ns, end_ns, thread, kind, name, bytes, style, domain, result, communicator,
		rank;
};

static const struct range_row blank_range = { NONE, NONE, NONE, NONE, NONE, NONE,
	                                      NONE, NONE, NONE, NONE, NONE };

/* From then on the model adds nothing that refers to it. ring_prune.sql has the kinds. */
struct expiry_row {
	int64_t time_ns;
	const char *kind;
	int64_t id;
};

/* The stream turned out to have been capturing since before we attached. */
struct captured_amendment {
	int64_t process, stream;
};

/* The kernel's name was learned late, and `--kernel` does not match it. */
struct filtered_amendment {
	int64_t function, first_call, last_call;
};

struct table_definition {
	const char *statement; /* an insertion lacks its values */
	const char *columns;   /* `i` or `t` for each */
	size_t row_size;
	bool is_insertion;
	const char *name;
};

extern const struct table_definition table_definitions[TABLE_COUNT];
extern const char trace_schema[];
