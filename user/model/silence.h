/* Says why a trace, or a process in it, has no CUDA calls. */
#pragma once

#include "user/model/state.h"

/* After an exec. */
void silence__note_command(const struct process *process);

void silence__explain(struct model *model, bool was_narrow);
