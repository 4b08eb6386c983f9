/* What each process has spent on our traps, and how good its totals therefore are. */
#pragma once

#include "user/meter/arrangement.h"

struct accuracy {
	double coverage[FAMILIES]; /* the share of time in which calls are seen now; 1 is exact */
	double variance[FAMILIES]; /* of its count of calls so far */
	double step[FAMILIES];     /* the calls of one period, by which the count can lead or lag */
	unsigned int ever_sampled; /* a bit for each family */
	double overhead_ns;
	/* Stood for by windows with no sync, which a sync may have spanned unseen. */
	int64_t unseen_wait_ns;
};

/* What has happened since the accounts were last brought up to date. */
struct spell {
	int64_t elapsed_ns;
	int64_t window_ns;      /* 0 if there was none */
	int64_t represented_ns; /* by that window */
};

struct accounts *accounts__new(struct programs *programs, struct budget *budget);
void accounts__free(struct accounts *accounts);

/* `plan` was in force during the spell. Gives the next one. */
struct plan accounts__update(struct accounts *accounts, const struct plan *plan,
                             struct spell spell);

/* `is_narrow`: there are neighbours, which no link may reach. Lasts until the next call. */
const struct audience *accounts__audience(struct accounts *accounts, const struct plan *plan,
                                          bool is_narrow);
/* Once that audience has its links. */
void accounts__publish(struct accounts *accounts, const struct plan *plan);

/* For any thread. */
struct accuracy accounts__accuracy(struct accounts *accounts, uint64_t process);
