/* Follows the traced processes through their records, and turns those into the rows of a trace. */
#pragma once

#include "uprobes/apis.h"
#include "user/store/writer.h"
#include "user/symbols/unwinder.h"

struct model;

struct model_options {
	GRegex *kernel_filter; /* may be NULL */
	bool follows_profiler_calls;
	bool expects_calls;
	bool expects_gpu_times;
	bool has_triggers; /* for a flight recorder */
	int64_t stall_ns;  /* 0: none */
};

struct model *model__new(struct writer *writer, const struct apis *apis,
                         struct model_options options);
void model__free(struct model *model);
DEFINE_AUTO(model)

void model__start(struct model *model, int64_t time_ns);
int64_t model__start_ns(const struct model *model);

/* One record of bpf/records.h. */
void model__take(struct model *model, const void *record, size_t size);

void model__take_stack(struct model *model, const struct stack *stack);
/* Names the snapshot records that follow. */
void model__begin_snapshot(struct model *model, const char *moment);
/* Does the work that can wait, and hands the rows so far to the writer. */
void model__flush(struct model *model);

/* `was_narrow`: a process that never hit a probe had none on its hot calls. */
void model__stop(struct model *model, int64_t time_ns, bool was_narrow);

/* Calls that begin during a pause are followed and counted, but not written. */
void model__set_paused(struct model *model, bool paused, int64_t time_ns);
bool model__is_paused(const struct model *model);

#define SEVERITY_INFO "info"
#define SEVERITY_WARNING "warning"

/* A field that is 0 is left out. */
struct diagnosis {
	const char *severity;
	const char *code;
	pid_t pid;
	int64_t count;
	int64_t start_ns;
	int64_t end_ns;
};

void model__diagnose(struct model *model, struct diagnosis diagnosis, const char *format, ...)
	G_GNUC_PRINTF(3, 4);

/* These pass over a process that is not traced. */
void model__note_driver(struct model *model, pid_t pid, bool before_attach);
void model__note_gap(struct model *model, pid_t pid, int64_t start_ns, int64_t end_ns,
                     const char *reason);

/* Accounts for the losses that no record has told of. */
void model__note_lost_total(struct model *model, int64_t calls);

/* NVML lists the process, by the host's PID or by ours, on the GPU with this UUID. */
struct gpu_user {
	pid_t pid;
	int64_t memory_bytes;
	char uuid[96];
};

void model__note_gpu_users(struct model *model, const GArray *users);

enum trigger_kind {
	TRIGGER_STALL,
	TRIGGER_FATAL_ERROR,
	TRIGGER_OUT_OF_MEMORY,
	TRIGGER_DEATH,
	TRIGGER_KINDS,
};

struct trigger {
	char *reason; /* NULL if there is none */
	int64_t since_ns;
};

/* The first of its kind since the last time. The caller frees the reason. */
struct trigger model__take_trigger(struct model *model, enum trigger_kind kind);
/* The calls, of struct call_record, were open at that time, and every earlier record is taken. */
void model__check_stalls(struct model *model, const GArray *open_calls, int64_t time_ns);
/* Writes, for the next dump alone, what the end of a recording would. `turns`: of turn_record. */
void model__write_unfinished(struct model *model, const GArray *open_calls, const GArray *turns,
                             int64_t lost_calls);

struct model_counts {
	int64_t calls;          /* written */
	int64_t processes;      /* alive */
	int64_t cuda_processes; /* alive, and have made a call */
};

struct model_counts model__counts(const struct model *model);
