/* Finds the cgroup of a container, a pod or a Slurm job by its name, without asking any daemon. */
#pragma once

#include "user/base/base.h"

enum cgroup_owner {
	OWNER_CONTAINER,
	OWNER_POD,
	OWNER_JOB,
	CGROUP_OWNERS,
};

/* Its folder, which the caller frees. */
char *cgroup_search__find(enum cgroup_owner owner, const char *name, GError **error);
