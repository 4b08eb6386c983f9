/*
 * Chooses where to probe a function, from its decoded control flow.
 *
 * A driver export is a stub: an optional guard that returns a constant once the driver has shut
 * down, one call through a table, and a test of the result. In such a stub we prove sites on
 * instructions that the kernel emulates. Anything else gets the fallback, which single-steps.
 */
#pragma once

#include "uprobes/instruction.h"

#include "bpf/site.h"

enum {
	SITES_MAX_RETURNS = 16
};

struct site {
	bool found;
	uint64_t offset; /* in the file */
	int result_register;
	bool on_call;    /* old kernels emulate a call without updating the shadow stack */
	bool is_stepped; /* only from sites__fall_back() */
};

struct sites {
	struct site entry;
	int stack_growth; /* at the entry site, since the function's first instruction */
	enum guard guard; /* when the entry site sees a call that skips the other sites */
	uint32_t guard_result;
	int guard_register;

	struct site exit;       /* every result passes here */
	struct site error;      /* every result but 0 passes here, and 0 does not */
	struct site hard_error; /* the same, but "not ready" does not pass either */
	uint64_t table_slot;

	/* Only from sites__fall_back(). None if some path leaves by a jump. */
	uint64_t returns[SITES_MAX_RETURNS];
	int return_count;
};

/* Fills in the sites that can be proved. True if they include entry and exit. */
bool sites__prove(struct decoder *decoder, const struct code *code, struct sites *sites);

/* An entry site, emulated if possible, and the function's returns. False if there is no entry. */
bool sites__fall_back(struct decoder *decoder, const struct code *code, struct sites *sites);
