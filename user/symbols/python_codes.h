/* The names and line tables of Python code objects, as the kernel side has sent them. */
#pragma once

#include "bpf/stack_records.h"
#include "user/symbols/locations.h"

struct python_codes *python_codes__new(struct locations *locations);
void python_codes__free(struct python_codes *codes);

/* False if all others had to be forgotten to make room. */
bool python_codes__add(struct python_codes *codes, const struct code_piece *piece);
struct location_row *python_codes__locate(struct python_codes *codes,
                                          const struct frame_piece *frame);
