/* The few lines that end a recording. They take no longer for a large trace. */
#pragma once

#include "user/base/base.h"

bool summary__print(FILE *out, const char *path, GError **error);
