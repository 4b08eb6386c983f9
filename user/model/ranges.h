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
/* With no end. */
void ranges__write_open(struct process *process);
/* The same, and frees them. */
void ranges__close(struct process *process);
