/* A bar on the terminal for work that turns out to be long. */
#pragma once

#include "user/base/base.h"

struct progress {
	const char *label;
	int64_t total;
	int64_t done;
	int64_t next_ns;
};

struct progress progress__begin(const char *label, int64_t total);
void progress__draw(struct progress *progress);
void progress__end(void);

static inline void progress__step(struct progress *progress)
{
	if (!(++progress->done & 0xffff))
		progress__draw(progress);
}
