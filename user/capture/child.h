/* The command after `--`. It is forked first, and held until the probes are live. */
#pragma once

#include "user/base/invoker.h"

struct child {
	pid_t pid;
	char *const *arguments;
	int gate;   /* a socket: a byte lets it go, and it answers only if exec fails */
	int status; /* as a shell would give it; -1 while it runs */
};

/* Before any thread is started or any signal is blocked. */
struct child *child__fork(const struct invoker *invoker, char *const *arguments,
                          char *const *environment, GError **error);

/* False if the command cannot be run. */
bool child__release(struct child *child, GError **error);

bool child__has_ended(struct child *child);

/* A child that was never released ends without running anything. */
void child__free(struct child *child);
DEFINE_AUTO(child)
