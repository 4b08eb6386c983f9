/* Finds the cgroup of a container, a pod or a Slurm job by its name, without asking any daemon. */
#pragma once

#include "user/base/base.h"

enum cgroup_owner {
	OWNER_CONTAINER,
	OWNER_POD,
	OWNER_JOB,
	CGROUP_OWNERS,
};

/* What a process's cgroup says of it. The caller frees these; NULL if it is in none. */
char *cgroup_search__pod_of(pid_t pid); /* NAMESPACE/NAME, or else its UID */
char *cgroup_search__job_of(pid_t pid);

/* Its folder, which the caller frees. */
char *cgroup_search__find(enum cgroup_owner owner, const char *name, GError **error);
