/* `top` on a terminal. */
#pragma once

#include "user/live/views.h"

/* Until the user quits, or `signals` is readable. */
bool screen__run(struct census *census, struct view_options *options, int64_t interval_ns,
                 int signals, GError **error);
