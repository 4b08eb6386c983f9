/* Notices what a flight recorder should write a trace for. */
#pragma once

#include "user/model/state.h"

/* Every call, once its result is known. */
void triggers__note_call(struct process *process, const struct api *api, int result,
                         int64_t time_ns);
/* Lost calls may have been launches. */
void triggers__note_loss(struct process *process, int64_t time_ns);
void triggers__note_exit(struct process *process);
