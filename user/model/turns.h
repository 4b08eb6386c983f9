/* Each thread's time as running, blocked and runnable, with the reasons. */
#pragma once

#include "user/model/state.h"

void turns__take(struct thread *thread, const struct turn_record *turn);
void turns__take_snapshot(struct thread *thread, const struct turn_record *state);
void turns__take_syscall(struct thread *thread, const struct syscall_record *call);
