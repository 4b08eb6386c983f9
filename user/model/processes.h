/* The lives of processes and threads. */
#pragma once

#include "user/model/state.h"

void processes__take(struct model *model, const struct process_record *record);

/* Makes up a process whose record was lost, so it never fails. */
struct thread *processes__thread(struct model *model, const struct record_header *header);

void processes__end_thread(struct model *model, const struct record_header *header);
void processes__forget_ended(struct model *model);
void thread__rename(struct thread *thread, const char name[TASK_NAME_BYTES]);

/* Begun on first use. */
struct cuda_state *process__cuda(struct process *process);

/* We have not seen all that it has done, so what we have not seen may yet exist. */
void process__mark_partial(struct process *process);

/* Writes what is known only at the end of an image or of the recording. */
void process__close_books(struct process *process, int64_t time_ns);

void process__free(struct process *process);
