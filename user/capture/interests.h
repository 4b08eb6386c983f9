/* What the user has asked to record. */
#pragma once

#include "user/base/base.h"

struct named_probe {
	char *library; /* a path, or a name such as libGL.so.1 */
	char *symbol;
};

struct interests {
	bool cuda, sched, nvtx, nccl, osrt;
	bool nvtx_shim;
	bool gpu_times;
	bool samples_all;
	bool keeps_totals; /* and no records */
	int sample_hz;     /* 0: none */
	int64_t min_syscall_ns;
	GArray *probes; /* of struct named_probe; may be NULL */
};

static inline bool interests__has_probes(const struct interests *interests)
{
	return interests->probes && interests->probes->len;
}
