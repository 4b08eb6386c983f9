/* Reads a file's symbols for what we want of it: a Python interpreter, and functions to probe. */
#pragma once

#include "uprobes/exports.h"
#include "uprobes/sites.h"
#include "user/capture/interests.h"
#include "user/symbols/python_layout.h"

struct hook {
	const struct export *export;
	char *symbol;
	struct sites sites;
	uint32_t subject_field;
};

struct inspection {
	enum python_verdict has_python;
	struct python_process python;
	GArray *hooks;
	unsigned int passed_over; /* functions that have no harmless site */
	uint64_t found_probes;    /* a bit for each of the interests' */
};

/* `probes`: a bit for each of the interests' that is about this file. */
struct inspection *inspection__new(int fd, const struct interests *interests, uint64_t probes);
void inspection__free(struct inspection *inspection);
DEFINE_AUTO(inspection)
