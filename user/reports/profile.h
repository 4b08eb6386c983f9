/* A job's stacks as one weighted tree, with its processes at the top. */
#pragma once

#include "user/reports/frames.h"
#include "user/reports/job.h"

enum profile_kind {
	PROFILE_CPU,      /* samples */
	PROFILE_WAITS,    /* nanoseconds blocked, with the reason as the leaf */
	PROFILE_LAUNCHES, /* launches, with the kernel as the leaf; shared out among the sampled
	                     stacks */
};

extern const char *const profile_kinds[];

struct branch {
	struct frame frame;
	int64_t own, total;
	struct branch *parent, *first_child, *next; /* the heaviest child first */
	int depth;
};

struct profile {
	enum profile_kind kind;
	struct branch root;
	GHashTable *branches;
	GStringChunk *texts;
};

struct profile *profile__new(struct job *job, enum profile_kind kind);
void profile__free(struct profile *profile);
DEFINE_AUTO(profile)

/* Each parent comes before its children. With `skip_children` it goes on to the next sibling. */
const struct branch *branch__next(const struct branch *branch, bool skip_children);
/* Such as "12 samples" or "3.4 ms". The caller frees it. */
char *profile__describe(const struct profile *profile, int64_t weight);
