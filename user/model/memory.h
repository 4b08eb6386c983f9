/* A process's allocations, from the call that makes each to the one that frees it. */
#pragma once

#include "user/model/state.h"

struct memory *memory__new(struct process *process);
void memory__free(struct memory *memory);

void memory__follow(struct memory *memory, const struct call *call);

/* Of what a call is about to free, or NONE. */
int64_t memory__size_of(struct memory *memory, const struct call *call);

/* MEMORY_UNKNOWN unless we saw it allocated. */
enum memory_kind memory__kind_at(struct memory *memory, uint64_t address);

void memory__release_context(struct memory *memory, const struct context *context, int64_t time_ns);
void memory__release_all(struct memory *memory, int64_t time_ns);

/* Says how much could not be followed. */
void memory__report(struct memory *memory);
