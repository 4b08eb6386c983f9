/* Measures what probes cost on this machine, with the real program on a function of our own. */
#pragma once

#include "user/meter/budget.h"
#include "user/meter/links.h"

bool calibration__measure(struct programs *programs, struct apis *apis, struct closer *closer,
                          struct costs *costs, GError **error);
