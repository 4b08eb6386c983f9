/* The stacks of one trace, as people want to read them. */
#pragma once

#include "user/store/trace.h"

enum frame_kind {
	FRAME_NATIVE,
	FRAME_PYTHON,
	FRAME_KERNEL,
	FRAME_MARKER,
};

struct frame {
	int64_t id;
	const char
		*label; /* never NULL: a Python frame's has its line, a nameless one its module */
	const char *function, *module, *file; /* may be NULL */
	int64_t line;
	enum frame_kind kind;
};

struct frames *frames__new(struct trace *trace);
void frames__free(struct frames *frames);

/*
 * Of const struct frame, the innermost first, without the interpreter's own frames between Python's
 * and without repeats of a nameless one. Empty for NONE. The caller unrefs it.
 */
GPtrArray *frames__of(struct frames *frames, int64_t stack);
/* Whether the function of any frame begins with one of these, which end with NULL. */
bool stack__mentions(const GPtrArray *stack, const char *const *prefixes);
/* Where the program's own code is in it, as "train.py:12 in step", the innermost first. */
GStrv stack__own_code(const GPtrArray *stack, guint limit);
