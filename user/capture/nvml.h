/* Reads the GPUs' counters through NVML, if it is there, in a thread: its calls can take seconds.
 */
#pragma once

#include "user/model/model.h"

struct nvml;

struct nvml *nvml__start(void);

/* Passes on what has been read since the last time. */
void nvml__deliver(struct nvml *nvml, struct writer *writer, struct model *model);

void nvml__free(struct nvml *nvml);
DEFINE_AUTO(nvml)
