/* Writes once what many calls have in common, and keeps their totals. */
#pragma once

#include "user/model/state.h"

struct shapes *shapes__new(struct writer *writer, const struct apis *apis);
void shapes__free(struct shapes *shapes);

/* Counts `calls` calls, which may be negative, and gives the shape's id. Ignores `shape->id`. */
int64_t shapes__count(struct shapes *shapes, const struct shape_row *shape, int calls,
                      int64_t duration_ns);

/* Leaves a kernel out of the totals. */
void shapes__drop_function(struct shapes *shapes, int64_t function);

/* Later calls get new shapes. */
void shapes__write_totals(struct shapes *shapes);
