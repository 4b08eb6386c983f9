/*
 * Keeps the probes of `top` and `serve` on every driver, within the budget. It has a thread of its
 * own, so that no terminal or client can hold a window open.
 */
#pragma once

#include "user/meter/accounts.h"

struct pacer_options {
	struct selection selection;
	double budget; /* a share of each process's time */
	char *const *driver_files;
};

struct pacer *pacer__start(const struct pacer_options *options, struct apis *apis, GError **error);
void pacer__free(struct pacer *pacer);
DEFINE_AUTO(pacer)

struct programs *pacer__programs(struct pacer *pacer);
struct accuracy pacer__accuracy(struct pacer *pacer, uint64_t process);

struct pacer_status {
	/* The time up to which windows stand for what was not seen. It keeps near the real time. */
	int64_t represented_ns;
	double budget;
	struct costs costs;
	uint64_t windows;
	uint64_t window_sites; /* summed over the windows */
	uint64_t gaps;
	unsigned int drivers;
};

struct pacer_status pacer__status(struct pacer *pacer);
/* Each different one is given once, and the caller frees it. NULL if there is none. */
char *pacer__take_warning(struct pacer *pacer);
