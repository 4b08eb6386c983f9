/* Which context each thread works in, and which GPU each context is on. */
#pragma once

#include "user/model/state.h"

/* Lasts as long as the process. One of them stands for all that we know nothing of. */
struct context {
	struct contexts *owner;
	uint32_t number;
	bool is_known;
	struct device_row *device;
	int retains; /* of a primary context */
};

struct contexts *contexts__new(struct process *process);
void contexts__free(struct contexts *contexts);

void contexts__follow(struct contexts *contexts, const struct call *call);

struct context *contexts__current(struct contexts *contexts, const struct thread *thread);
struct context *contexts__find(struct contexts *contexts, uint64_t handle);
struct context *contexts__unknown(struct contexts *contexts);

/* The id of the device row for an ordinal. */
int64_t contexts__device(struct contexts *contexts, int64_t ordinal);

/* NVML has seen the process on this GPU. */
void contexts__note_gpu(struct contexts *contexts, const char *uuid);

static inline int64_t context__device(const struct context *context)
{
	return context->device->id;
}

/* The unknown context counts as any other, until there is a sign that the process has several. */
bool context__is_same(const struct context *left, const struct context *right);
