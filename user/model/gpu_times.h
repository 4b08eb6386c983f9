/* Joins the times that CUPTI has measured on the GPU to the calls that queued the work. */
#pragma once

#include "user/model/state.h"

struct gpu_times *gpu_times__new(struct process *process);
void gpu_times__free(struct gpu_times *times);

/* For each call that queued work. Its id is NONE if the trace leaves it out. */
void gpu_times__expect(struct gpu_times *times, const struct call *call, int64_t stream);
/* A batch from the process, which may say anything. `own_tid` is what `thread` calls itself. */
void gpu_times__take(struct gpu_times *times, const struct thread *thread, uint32_t own_tid,
                     const void *batch, size_t size);
/* Writes what can be joined by now. The last time, it writes all and says what is missing. */
void gpu_times__join(struct gpu_times *times, bool is_last);
