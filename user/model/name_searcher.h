/* Runs name searches in a thread, since reading another process's memory can block. */
#pragma once

#include "user/model/name_search.h"

struct name_request {
	int64_t process;
	int64_t ticket;
	pid_t pid;
	pid_t tid; /* serves if the leader has exited */
	uint64_t handle;

	struct findings findings;
	int64_t searched_ns; /* when the search ended */
};

struct name_searcher *name_searcher__new(void);
void name_searcher__free(struct name_searcher *searcher);

/* False if too many are waiting. */
bool name_searcher__ask(struct name_searcher *searcher, const struct name_request *request);

/* A finished request, or NULL. Waits for those under way until the deadline, which may be 0. */
struct name_request *name_searcher__take(struct name_searcher *searcher, int64_t deadline_ns);
void name_request__free(struct name_request *request);
