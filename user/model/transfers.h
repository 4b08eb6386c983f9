/* How many bytes a call concerns, and for a copy, between which kinds of memory. */
#pragma once

#include "user/model/state.h"

struct transfer {
	int64_t bytes; /* NONE if unknown */
	enum memory_kind from;
	enum memory_kind to;
};

int64_t transfers__size(const struct call *call);
struct transfer transfers__describe(const struct call *call);

/* Whether the copy is documented to have finished, with all before it, when the call returns. */
bool transfers__waits_for_gpu(const struct call *call, struct transfer transfer);
