/* What pauses and `--kernel` leave out of a trace, counted so that the trace can say so. */
#pragma once

#include "user/model/state.h"

struct omissions *omissions__new(struct model *model);
void omissions__free(struct omissions *omissions);

void omissions__set_paused(struct omissions *omissions, bool paused, int64_t time_ns);
bool omissions__is_paused(const struct omissions *omissions);
bool omissions__was_paused_at(struct omissions *omissions, int64_t time_ns);
/* The first moment from then on that is recorded; INT64_MAX if it has not come yet. */
int64_t omissions__resumed_at(struct omissions *omissions, int64_t time_ns);

/* True, and counted, if a call that began then falls into a pause. */
bool omissions__skip_paused(struct omissions *omissions, int64_t time_ns);

void omissions__count_filtered(struct omissions *omissions, int64_t launches);

/* For cuProfilerStart and cuProfilerStop. Recording goes on while any process asks for it. */
void omissions__follow_profiler(struct omissions *omissions, const struct call *call, bool on);

void omissions__write(struct omissions *omissions);
void omissions__stop(struct omissions *omissions, int64_t time_ns);
