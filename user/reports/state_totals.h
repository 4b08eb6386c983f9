/* Thread states, summed in one pass. There can be as many of them as there are calls. */
#pragma once

#include "user/reports/call_groups.h"
#include "user/store/rows.h"

struct thread_totals {
	const struct node *node;
	int64_t process, pid, tid;
	char *name;
	int64_t time_ns[STATE_BLOCKED + 1];
	int64_t turns;
};

struct state_totals {
	GPtrArray *threads; /* of struct thread_totals */
	GHashTable
		*waits; /* groups, named by the state, and a tab and the reason if there is one */
};

/* `only_callers`: of the threads that have called CUDA. */
struct state_totals *state_totals__read(struct job *job, bool only_callers);
void state_totals__free(struct state_totals *totals);
DEFINE_AUTO(state_totals)
