/* Opens the libcupti that suits the job best: the job's own. */
#pragma once

/* A handle for dlsym(), or NULL. */
void *cupti_search__open(void);
