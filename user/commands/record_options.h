/* The options of `gpbpf record`, checked. */
#pragma once

#include "user/capture/capture.h"

struct record_options {
	struct capture_options capture;
	struct model_options model;
	GStrv command; /* empty if there is none */
	GStrv driver_files;
	char *output;
	gboolean force;
	gboolean paused;
	int64_t duration_ns; /* 0: no limit */
	int64_t delay_ns;
	int64_t max_bytes;
	int64_t ring_ns; /* 0 unless it is a flight recorder */
	int64_t ring_bytes;
};

bool record_options__parse(struct record_options *options, char **arguments, GError **error);
void record_options__clear(struct record_options *options);

/* That each is a living process. The ID of a thread becomes its process's. */
bool record_options__check_pids(GArray *pids, GError **error);
