/* One process's kernels by name, from the kernel side's count for each handle. */
#pragma once

#include "user/capture/programs.h"
#include "user/model/name_searcher.h"

struct ranked_kernel {
	const char *name; /* as the driver holds it; NULL stands for all that have none */
	double launches;
	double rate; /* a second, over the last interval */
};

struct ranking *ranking__new(struct programs *programs, struct name_searcher *searcher,
                             uint64_t process, pid_t pid);
void ranking__free(struct ranking *ranking);

/* A refresh calls these four in order. The first gives false if the handle can count no more. */
bool ranking__take(struct ranking *ranking, const struct tally_key *key, uint64_t tally,
                   uint32_t epoch);
void ranking__ask_for_names(struct ranking *ranking, uint32_t epoch);
void ranking__take_findings(struct ranking *ranking, struct name_request *request);
void ranking__finish(struct ranking *ranking, double seconds);

/* Of struct ranked_kernel. The names last until the next refresh. */
GArray *ranking__top(const struct ranking *ranking, guint count, bool by_rate);
