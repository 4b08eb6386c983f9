/* What `top` shows of one process. */
#pragma once

#include "user/live/census.h"
#include "user/reports/table.h"

/* One line with what a narrow list has no room for. */
char *details__gist(const struct live_process *process);
/* Lines of text, and then tables. */
GPtrArray *details__facts(const struct census *census, const struct live_process *process);
GPtrArray *details__tables(const struct live_process *process);
