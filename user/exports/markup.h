/* Text from traced programs, for SVG and HTML. */
#pragma once

#include "user/base/base.h"

/* Printable, at most `width` columns long, and escaped. The caller frees it. */
char *markup__text(const char *text, int width);
/* Appends the same. */
void markup__append(GString *out, const char *text, int width);
