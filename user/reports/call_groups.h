/* A job's calls, grouped in one scan in all the ways that reports need. */
#pragma once

#include "user/reports/distribution.h"
#include "user/reports/job.h"

struct group {
	char *name;
	int64_t calls;
	int64_t failed;
	int64_t captured; /* into a graph, and so not run */
	int64_t replayed; /* by graph launches, which are not among `calls` */
	int64_t bytes;
	struct distribution values; /* host durations, unless the report says otherwise */
};

/* Of struct group, by name. */
GHashTable *groups__new(void);
struct group *groups__get(GHashTable *groups, const char *name);

/* In order of their names. */
GPtrArray *groups__list(GHashTable *groups);

static inline int64_t group__runs(const struct group *group)
{
	return group->calls - group->failed - group->captured + group->replayed;
}

struct call_groups {
	GHashTable *apis;
	GHashTable *kernels;   /* and opaque graphs */
	GHashTable *transfers; /* only those that ran */
};

const struct call_groups *job__call_groups(struct job *job);

/* Quick, from the totals of complete traces. Only counts and total times are filled in. */
struct call_groups *call_groups__from_totals(struct job *job);

void call_groups__free(struct call_groups *groups);
DEFINE_AUTO(call_groups)

/* SQL for what reports call a kernel, given the tables `function` and `name` and a `pid`. */
#define KERNEL_LABEL                                                                               \
	"coalesce(name.demangled, iif(function.handle ISNULL, '(unknown kernel)',"                 \
	" printf('(unnamed 0x%x in process %d)', function.handle, pid)))"

#define KERNEL_JOINS(table)                                                                        \
	" LEFT JOIN function ON function.id = " table ".function"                                  \
	" LEFT JOIN name ON name.id = function.name "
