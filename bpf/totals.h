/* The totals that `top` and `serve` read from maps, and how user space steers what is counted. */
#pragma once

#include "bpf/records.h"

/* The calls that are counted. Each family has links of its own. */
enum family {
	FAMILY_LAUNCH,
	FAMILY_GRAPH_LAUNCH,
	FAMILY_COPY,
	FAMILY_SYNC,
	FAMILY_MEMORY,
	FAMILY_LOOKUP,
	FAMILIES,
	NO_FAMILY = FAMILIES,
};

enum direction {
	DIRECTION_UNKNOWN,
	HOST_TO_DEVICE,
	DEVICE_TO_HOST,
	DEVICE_TO_DEVICE,
	DIRECTIONS,
};

enum {
	WEIGHT_BITS = 8,
	EXACT_WEIGHT = 1 << WEIGHT_BITS, /* counts are in fractions of a call */
	MAX_METERS = 256,
	LATENCY_BUCKETS = 13, /* the last has no bound */
	MAX_TALLIES = 1 << 19,
	KEPT_NAME_BYTES = 504,
	TRAPS_PER_CHECK = 32,
};

#define LATENCY_BOUNDS_US                                                                          \
	{                                                                                          \
		10, 30, 100, 300, 1000, 3000, 10000, 30000, 100000, 300000, 1000000, 10000000      \
	}

enum tally_effect {
	TALLY_NOTHING,
	TALLY_INIT,
	TALLY_ALLOCATION,
	TALLY_FREE,
	TALLY_NAME,
	TALLY_NAME_OF_KERNEL, /* the subject is the other handle's kernel */
	TALLY_UNLOAD,
	TALLY_RESET, /* unloads, and frees what we cannot list */
};

/* What a call of one export adds. The `tally_specs` map has one for each api_spec. */
struct tally_spec {
	__u8 family;
	__u8 meter; /* the export's place in `hits` */
	__u8 effect;
	__u8 direction;
	__u8 is_timed;
	__u8 is_v1;
	__u8 dimensions;    /* if not 0, each element of the blob has this many factors of a size */
	__u8 extent_offset; /* where */
};

/* The low bits of a cookie's generation. The rest is a serial number, so that links can overlap. */
enum link_kind {
	LINK_SHARED,  /* errors and rare calls, always and in every process */
	LINK_STEADY,  /* a family's exports that no process calls often */
	LINK_WINDOW,  /* the others, for a moment now and then */
	LINK_PRIVATE, /* the same exports, always, in one process that seldom calls them */
	LINK_KIND_BITS = 2,
};

/* A hit between these times stands for `weight` calls. */
struct window {
	__u64 open_ns;
	__u64 close_ns;
	__u32 weight;
	__u32 serial;
};

struct latencies {
	__u64 buckets[LATENCY_BUCKETS];
	__u64 total_ns;
};

/* A value of the `totals` map, whose key is the PID. An exec begins a new one. */
struct process_totals {
	__u64 id;
	__u64 image_ns;
	__u64 first_seen_ns;
	__u32 host_pid;
	__u32 epoch; /* of its handles: each unload begins another */
	__u64 calls[FAMILIES];
	__u64 copied_bytes[DIRECTIONS];
	__u64 errors;
	__s64 live_bytes;
	struct latencies latencies[FAMILIES];
	__u64 traps;
	__u64 stray_traps; /* on a window's link, but before or after the window */
	__u64 paid_until_ns;
	__u64 alarms;
	__u32 entries; /* in `tallies` and `allocations` */
	__u8 began_with_init;
	__u8 has_untracked_memory;
	__u8 has_called;
	__u8 has_lost_leader;   /* which blinds a link for its PID */
	__u32 hits[MAX_METERS]; /* traps that were counted, unweighted */
};

enum tally_kind {
	TALLY_OF_KERNEL,
	TALLY_OF_ERROR,
};

enum {
	WHOLE_MACHINE = 0 /* in place of a process's id */
};

/* Of `tallies`, `allocations` and `kernel_names`. */
struct tally_key {
	__u64 process;
	__u64 subject; /* a handle, an address or a result */
	__u32 kind;
	__u32 detail; /* a kernel's epoch, or an error's export */
};

struct kernel_name {
	__u64 address; /* where the rest of a long name was */
	char text[KEPT_NAME_BYTES];
};

/* One line of the iterator over threads that have called CUDA. All are since its first call. */
struct thread_times {
	__u64 process;
	__u32 tid;
	__u32 has_run_delay;
	__u64 launches;
	__u64 watched_ns;
	__u64 waited_ns;       /* for the GPU */
	__u64 busy_in_wait_ns; /* the part of that in which it was running or runnable */
	__u64 running_ns;
	__u64 runnable_ns;
};
