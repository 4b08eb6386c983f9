/*
 * Keeps the address spaces up to date. Forks and execs come through the BPF ring, and mappings
 * through a buffer for each CPU, so events wait here until they can be put in order.
 */
#pragma once

#include "user/capture/inspector.h"

struct mappings *mappings__new(struct address_spaces *spaces, struct inspector *inspector,
                               GArray *notes, bool of_all_processes);
void mappings__free(struct mappings *mappings);

void mappings__note_process(struct mappings *mappings, const struct process_record *record);
/* NULL: some were lost. */
void mappings__note_file(struct mappings *mappings, const struct mapped_file *file);
/* For a process that is not selected, but sampled. */
void mappings__note_stranger(struct mappings *mappings, pid_t pid);

/* All events before this time have been noted. */
void mappings__settle(struct mappings *mappings, int64_t time_ns);
