/* What changed between two jobs, by rate and by time for each, so that their lengths may differ. */
#pragma once

#include "user/reports/job.h"
#include "user/reports/table.h"

/* Only the changes of more than `threshold` percent. It narrows each job to the time of its
 * launches. */
struct table *comparison__run(struct job *before, struct job *after, double threshold);
