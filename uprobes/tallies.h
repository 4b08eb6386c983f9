/* What each export adds to the totals of `top` and `serve`. */
#pragma once

#include "uprobes/exports.h"

#include "bpf/totals.h"

/* All but the meter. */
struct tally_spec variant__tally_spec(const struct variant *variant);
