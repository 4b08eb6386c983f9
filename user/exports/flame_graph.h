/* Draws a profile as SVG, in at most about 2 MB. */
#pragma once

#include "user/reports/profile.h"

/* Makes every flame graph in the document zoom. */
extern const char flame_graph_script[];

/* `standalone` adds the script. */
void flame_graph__draw(GString *out, const struct profile *profile, bool standalone);
