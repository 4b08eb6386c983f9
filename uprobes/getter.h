/* Learns where an opaque object keeps a field, from the code of the function that gives it out. */
#pragma once

#include "uprobes/instruction.h"

/* For `get(object, int *out)`: the offset of the one int that it copies from one to the other, or
 * 0. */
uint32_t getter__field(struct decoder *decoder, const struct code *code);
