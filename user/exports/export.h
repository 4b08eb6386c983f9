/* The formats of `gpbpf export`. Each reads only the job. */
#pragma once

#include "user/reports/profile.h"

struct export_request {
	struct job *job;
	enum profile_kind profile;
	FILE *out;
	const char *path; /* of `out`; NULL for standard output */
};

/* A failure to write shows on `out`, and one to read in the job. */
typedef bool exporter(const struct export_request *request, GError **error);
exporter export_perfetto, export_html, export_flame_graph, export_folded, export_pprof, export_nsys;
