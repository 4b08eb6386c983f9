/* What is at each address of each binary: how to unwind it, and what to call it. Read once. */
#pragma once

#include "user/symbols/binary.h"
#include "user/symbols/locations.h"

#include <elfutils/libdw.h>

struct place {
	Dwarf_Frame *rules; /* NULL if the file has no call frame information for it */
	bool runs_python;   /* it is in the interpreter's main loop */
	guint count;
	struct location_row *locations[]; /* the inlined ones first */
};

struct modules *modules__new(struct locations *locations);
void modules__free(struct modules *modules);

/* Valid until the next call. */
const struct place *modules__place(struct modules *modules, const struct binary *binary,
                                   uint64_t offset);
struct location_row *modules__kernel_location(struct modules *modules, uint64_t address);
