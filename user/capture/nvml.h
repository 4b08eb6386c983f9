/* Reads the GPUs' counters through NVML, if it is there, in a thread: its calls can be slow. */
#pragma once

#include "user/model/model.h"

enum {
	GPU_TEXT_BYTES = 96
};

struct gpu {
	void *handle;
	char uuid[GPU_TEXT_BYTES];
	char name[GPU_TEXT_BYTES];
	int64_t memory_bytes;
	int64_t capability;
};

struct nvml_news {
	GArray *gpus;
	GArray *readings; /* since the last time; they number the GPUs from 1 */
	GArray *users;
};

struct nvml *nvml__start(int interval_ms);
struct nvml_news nvml__take(struct nvml *nvml);
void nvml_news__clear(struct nvml_news *news);
void nvml__free(struct nvml *nvml);
