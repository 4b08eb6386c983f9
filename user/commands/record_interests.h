/* The options of `gpbpf record` that say what to record. */
#pragma once

#include "user/capture/interests.h"

#define DEFAULT_SAMPLE_HZ "99"
#define DEFAULT_OSRT_THRESHOLD "10us"

struct typed_interests {
	GStrv kinds, probes;
	char *sample, *osrt_threshold;
	gboolean samples_all, gpu_times, nvtx_shim;
};

bool typed_interests__read(const struct typed_interests *typed, struct interests *interests,
                           GError **error);
void typed_interests__clear(struct typed_interests *typed);
