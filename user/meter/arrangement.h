/* The links of `top` and `serve` on every driver, kept as a plan says. */
#pragma once

#include "user/capture/drivers.h"
#include "user/meter/budget.h"
#include "user/meter/links.h"

/* Arrays of PIDs, in which 0 is every process. */
struct audience {
	GArray *steady;
	GArray *sampled[FAMILIES];
	GArray *private[FAMILIES];
};

struct arrangement *arrangement__new(struct programs *programs, struct closer *closer,
                                     GArray *notes);
void arrangement__free(struct arrangement *arrangement);

/* Attaches its errors and rare calls. The rest waits for the next arrangement__follow(). */
bool arrangement__add(struct arrangement *arrangement, struct driver *driver, GError **error);
/* Also frees the driver. */
void arrangement__remove(struct arrangement *arrangement, struct driver *driver);

/* Between windows. */
void arrangement__follow(struct arrangement *arrangement, const struct plan *plan,
                         const struct audience *audience);

void arrangement__arm_window(struct arrangement *arrangement, const struct audience *audience,
                             uint32_t serial);
void arrangement__disarm_window(struct arrangement *arrangement);
