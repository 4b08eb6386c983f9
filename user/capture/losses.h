/* Tells a model of the records, other than calls, that the kernel side had no room for. */
#pragma once

#include "user/capture/programs.h"
#include "user/model/model.h"

enum {
	KINDS_OF_LOSS = 7
};

/* Those that it has been told of. */
struct losses {
	int64_t until_ns;
	uint64_t totals[KINDS_OF_LOSS];
};

void losses__report(struct losses *reported, const struct programs *programs, struct model *model);
