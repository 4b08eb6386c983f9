/* What gpbpf needs of the machine, each with its fix. */
#pragma once

#include "user/capture/notes.h"

enum verdict {
	VERDICT_OK,
	VERDICT_LIMITED,
	VERDICT_FAILED,
};

struct check {
	const char *name;
	enum verdict verdict;
	char *detail;
	const char *fix; /* NULL if all is well */
};

/* Of struct check. */
GArray *checks__new(void);
void checks__add(GArray *checks, const char *name, enum verdict verdict, const char *fix,
                 const char *format, ...) G_GNUC_PRINTF(5, 6);

/* Those that can be told without loading anything. */
void requirements__check(GArray *checks);

/* Of what lets us start, but not see everything. */
void requirements__warn(GArray *notes);

/* Raises the limit on open files as far as it may, since each link and each mapped file is one. */
bool requirements__check_descriptors(GError **error);

void requirements__explain_load_failure(int code, GError **error);

bool requirements__in_host_pid_namespace(void);
