/* What a stretch off the CPU says of the job. */
#pragma once

#include "user/explain/explanation.h"

enum cause waits__cause(const struct timeline *timeline, const struct lane *lane,
                        const struct off_cpu *off);
/* NONE if it has none. */
int64_t waits__stack(const struct timeline *timeline, const struct lane *lane,
                     const struct off_cpu *off);
/* NULL unless it is a traced thread. */
struct lane *waits__waker(const struct timeline *timeline, const struct off_cpu *off);
/* NULL unless one fills at least half of the time. */
const struct off_cpu *waits__dominant(const struct lane *lane, struct stretch time);
