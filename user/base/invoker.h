/* The user who ran sudo. Commands run as that user, and files are written as that user. */
#pragma once

#include "user/base/base.h"

struct invoker {
	bool is_other_user; /* false without sudo: then we are the invoker */
	uid_t uid;
	gid_t gid;
	GArray *groups;    /* of gid_t */
	GStrv environment; /* as it was before sudo reset it; never applied to gpbpf itself */
};

struct invoker *invoker__new(void);
void invoker__free(struct invoker *invoker);
DEFINE_AUTO(invoker)

/* Gives the calling thread, and no other, the invoker's rights to files until invoker__leave(). */
void invoker__enter(const struct invoker *invoker);
void invoker__leave(const struct invoker *invoker);

/* Drops root for good. Safe between fork and exec. */
bool invoker__become(const struct invoker *invoker);
