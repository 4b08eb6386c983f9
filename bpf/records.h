/*
 * What the kernel programs hand to user space. PIDs are those of gpbpf's PID namespace, and times
 * are CLOCK_MONOTONIC.
 *
 * Records travel in one ring, so their order is the order of events. Those that others depend on
 * may use its last quarter, which a flood of calls cannot take. Alerts ask for action, and have a
 * ring of their own so that they never wait.
 */
#pragma once

#include "bpf/site.h"

enum {
	RECORD_RING_BYTES = 32 << 20,
	RECORD_RING_FLOOD_BYTES = RECORD_RING_BYTES / 4 * 3,
	ALERT_RING_BYTES = 1 << 20,
	MAX_PROCESSES = 1 << 16,
	MAX_DRIVERS = 64,
	MAX_BLOB_BYTES = 64 << 10,
	MAX_CMDLINE_BYTES = 4096,
	TASK_NAME_BYTES = 16,
};

enum record_type {
	RECORD_CALL,
	RECORD_LATE_FAILURE, /* of the thread's last call, which had no exit site */
	RECORD_LOSS,
	RECORD_PROCESS_FOUND,
	RECORD_FORK,
	RECORD_EXEC,
	RECORD_EXIT,
	RECORD_THREAD_EXIT,
};

struct record_header {
	__u8 type;
	__u8 flags;
	__u16 api;
	__s32 result;
	__u32 pid;
	__u32 tid;
};

enum call_flag {
	CALL_HAS_ARGUMENTS = 1 << 0,
	CALL_HAS_RESULT = 1 << 1,
	CALL_HAS_OUTPUTS = 1 << 2,
	CALL_CONFIG_UNREAD = 1 << 3, /* SLOT_BLOB still points to the stream and geometry */
};

struct geometry {
	__u32 grid[3];
	__u32 block[3];
	__u32 shared_bytes;
};

struct call_record {
	struct record_header header;
	__u64 start_ns; /* 0 if the entry was not seen */
	__u64 end_ns;   /* 0 if the exit was not seen */
	union {
		__u64 slots[SLOT_TOTAL];
		struct {
			__u64 stream;
			__u64 function;
			struct geometry geometry;
		} launch;
	};
};

/* Follows a call_record whose export has a blob. */
struct blob {
	__u32 size; /* 0 if it could not be read, or is too large */
	__u32 unused;
	char bytes[];
};

struct loss_record {
	struct record_header header;
	__u64 start_ns;
	__u64 end_ns;
	__u64 calls;
	__u64 state_calls; /* those of them with API_KEEPS_STATE */
};

struct process_record {
	struct record_header header; /* `result` is the wait status of an exit */
	__u64 time_ns;
	__u32 ppid;
	__u32 ns_pid;
	__u32 host_pid;
	__u32 execed;
	__u32 cmdline_size;
	char name[TASK_NAME_BYTES];
	char cmdline[]; /* only after an exec */
};

enum alert_type {
	ALERT_FIRST_HIT, /* a selected process has begun to use CUDA */
	ALERT_NEIGHBOUR, /* a process that we did not select has hit a probe */
	ALERT_EXEC,
	ALERT_EXIT,
	ALERT_LEADER_EXIT, /* the process lives on, but a link for its PID is now blind */
};

struct alert {
	__u32 type;
	__u32 pid;
	__u64 time_ns;
	__u64 calls_possible_ns; /* first hit: since when it may have made calls; 0 if it made none
	                          */
	__u32 leader_exited;
	__u32 unused;
};

/* A value of the `selected` map, whose key is the PID. */
struct selected_process {
	__u64 image_ns;     /* when it was forked, or last called exec */
	__u64 init_done_ns; /* when its first cuInit returned */
	__u8 has_hit;
	__u8 inherits_cuda; /* forked from a process that had used CUDA */
	__u8 unused[6];
};

enum selection_kind {
	SELECT_TREES,
	SELECT_CGROUP,
	SELECT_ALL,
};

struct settings {
	__u32 kind;
	__u32 own_pid;
	__u64 pid_namespace; /* inode */
	__u64 cgroup_id;
	__u32 cgroup_hierarchy; /* 0 is cgroup v2 */
	__u32 has_multi_links;
};

/* One line of the iterator over mappings of libcuda. */
struct driver_mapping {
	__u64 inode; /* the kernel's address for it: the only identity that overlayfs leaves true */
	__u64 start;
	__u64 end;
	__u32 pid;
	__u32 tid; /* a thread that lives, as the leader may not */
	__u8 selected;
	__u8 leader_exited;
};
