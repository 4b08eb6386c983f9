/* A census in Prometheus's text format. */
#pragma once

#include "user/live/census.h"

GString *metrics__render(const struct census *census);
