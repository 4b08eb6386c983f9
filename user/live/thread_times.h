/* Turns the times of a process's threads into one split for the process. */
#pragma once

#include "user/live/census.h"

/* `wait_seconds`: the time that its waits since the last refresh stand for. */
void thread_times__take(struct live_process *process, const struct thread_times *threads,
                        size_t count, double wait_seconds);
