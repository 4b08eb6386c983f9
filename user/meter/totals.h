/* Reads the maps that the kernel side counts in. Any thread may. */
#pragma once

#include "user/capture/programs.h"

typedef void totals_visitor(void *context, pid_t pid, const struct process_totals *totals);
void totals__visit_processes(struct programs *programs, totals_visitor *visit, void *context);
void totals__drop_process(struct programs *programs, pid_t pid);

/* An entry is deleted if the visitor gives false. */
typedef bool tally_visitor(void *context, const struct tally_key *key, uint64_t value);
void totals__visit_tallies(struct programs *programs, tally_visitor *visit, void *context);
void totals__visit_allocations(struct programs *programs, tally_visitor *visit, void *context);

/* The name that a lookup gave this handle, or NULL. */
char *totals__kernel_name(struct programs *programs, pid_t pid, const struct tally_key *key);

/* As it is now; -1 if the process has ended. */
int64_t totals__epoch(struct programs *programs, pid_t pid);

/* Of struct thread_times. */
GArray *totals__threads(struct programs *programs);

struct machine_totals {
	uint64_t ended_calls[FAMILIES];
	uint64_t ended_entries;
	uint64_t processes_begun;
	uint64_t losses;
};

struct machine_totals totals__of_machine(const struct programs *programs);

void totals__set_private_families(struct programs *programs, uint64_t process, uint32_t families);
