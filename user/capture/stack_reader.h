/* Reads the ring of stack pieces and unwinds them, in a thread: reading symbols can take seconds.
 */
#pragma once

#include "user/capture/programs.h"
#include "user/symbols/unwinder.h"

struct stack_reader *stack_reader__new(struct programs *programs, struct address_spaces *spaces,
                                       GError **error);
/* The locations of its stacks go with it. */
void stack_reader__free(struct stack_reader *reader);

/* The address spaces are now up to date until this time. */
void stack_reader__advance(struct stack_reader *reader, int64_t time_ns);
/* Every stack from before this time is ready. */
int64_t stack_reader__unwound_until(const struct stack_reader *reader);

/* NULL if none is ready. */
struct stack *stack_reader__take(struct stack_reader *reader);
/* Unwinds what is left until the deadline, and gives the number of stacks that it had to drop. */
int64_t stack_reader__finish(struct stack_reader *reader, int64_t deadline_ns);
