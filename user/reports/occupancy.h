/* The most warps that a multiprocessor can hold of a kernel, as a share of its limit. */
#pragma once

#include "user/base/base.h"

/* `capability` is 90 for 9.0. In percent; NaN for a GPU that we do not know, or a NONE. */
double occupancy__percent(int64_t capability, int64_t block_threads, int64_t registers,
                          int64_t shared_bytes);
