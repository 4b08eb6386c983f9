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
	MAX_SYSCALLS = 512,
	NO_SYSCALL = 0xffff,
	NO_API = SITE_MAX_APIS,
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
	RECORD_LIBRARY_CALL, /* a call_record of a site outside libcuda */
	RECORD_TURN,
	RECORD_SNAPSHOT, /* a turn_record; `result` is the export that the thread is in */
	RECORD_SYSCALL,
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
	CALL_TEXT_IS_WIDE = 1 << 4,
	CALL_FOLLOWS_LOSS = 1 << 5,
	CALL_HAS_NO_EXIT_SITE = 1 << 6,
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

enum turn_flag {
	TURN_BLOCKED = 1 << 0,
	TURN_STOPPED = 1 << 1,
	TURN_RECLAIMS = 1 << 2,
	TURN_AWAITS_GIL = 1 << 3,
	TURN_HAS_NO_CAUSE = 1 << 4,
	TURN_THROTTLED = 1 << 5,
	TURN_IS_UNFINISHED = 1 << 6,
};

/* A thread runs, may then be blocked, and is runnable until its next turn. */
struct turn_record {
	struct record_header header; /* `api` is the system call that it blocked in */
	__u64 running_ns;
	__u64 left_ns;  /* 0 if it is still running */
	__u64 woken_ns; /* 0 if we saw no waking */
	__u64 end_ns;
	__u32 waker_tid;
	__u32 rival_pid; /* of a task that had its CPU */
	__u32 file_mode; /* 0 unless it blocked on one file */
	__u32 file_device;
	char name[TASK_NAME_BYTES];
	char rival_name[TASK_NAME_BYTES];
	char file_name[48];
};

/* What a system call's first argument says that it waits for. */
enum syscall_subject {
	SUBJECT_NONE,
	SUBJECT_FILE,
	SUBJECT_POLL_LIST,
	SUBJECT_FUTEX,
};

struct syscall_record {
	struct record_header header; /* `api` is its number */
	__u64 start_ns;
	__u64 end_ns;
	__s64 result;
};

enum alert_type {
	ALERT_FIRST_HIT, /* a selected process has begun to use CUDA */
	ALERT_NEIGHBOUR, /* a process that we did not select has hit a probe */
	ALERT_EXEC,
	ALERT_FORK, /* only if every process is to be armed */
	ALERT_EXIT,
	ALERT_LEADER_EXIT, /* the process lives on, but a link for its PID is now blind */
	ALERT_OVERSPENT,   /* its traps have outrun the budget */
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
	__u64 min_syscall_ns;
	__u8 traces_scheduler;
	__u8 samples_all;
	__u8 arms_every_process;
	__u8 keeps_totals; /* in place of records */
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
