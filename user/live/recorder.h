/* Runs `gpbpf record` on one process, for `top`'s key. */
#pragma once

#include "user/base/base.h"

enum {
	RECORDER_SECONDS = 10
};

struct recorder {
	pid_t pid; /* 0 unless it is running */
	int output;
	char *message; /* for the user */
};

void recorder__start(struct recorder *recorder, pid_t target);
/* Asks it to finish early. */
void recorder__stop(const struct recorder *recorder);
/* Takes its last words, if it has ended. */
void recorder__check(struct recorder *recorder, bool waits);
