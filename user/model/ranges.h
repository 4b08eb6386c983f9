/* Pairs the starts and ends of NVTX ranges and `--probe` calls, and writes NCCL's calls. */
#pragma once

#include "user/model/state.h"

struct library_call {
	struct thread *thread;
	const struct api *api;
	const struct call_record *record;
	const char *blob; /* NULL if there is none */
	size_t blob_size;
};

void ranges__take(const struct library_call *call);
/* Writes those that are still open, with no end, and frees them. */
void ranges__close(struct process *process);
