/* Turns the pieces of a stack into its frames: the kernel's, then native and Python ones merged. */
#pragma once

#include "bpf/stack_records.h"
#include "user/symbols/address_spaces.h"

struct stack {
	enum stack_purpose purpose;
	pid_t pid, tid;
	int64_t time_ns;
	bool is_strangers;
	char name[17];
	GPtrArray *locations; /* of struct location_row, the innermost first */
};

void stack__free(struct stack *stack);

/* It changes `*code_epoch` when it needs all Python code sent again. */
struct unwinder *unwinder__new(struct address_spaces *spaces, __u64 *code_epoch);
/* The locations of its stacks go with it. */
void unwinder__free(struct unwinder *unwinder);

/* Gives the stack, if this was its last piece. */
struct stack *unwinder__take(struct unwinder *unwinder, const struct piece_header *piece);
