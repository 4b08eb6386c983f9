/* Why a job's GPUs waited. */
#pragma once

#include "user/explain/timeline.h"

#include <jansson.h>

enum cause {
	/* What makes a job wrong comes before what makes it slow. */
	CAUSE_HANG,
	CAUSE_FORK,
	CAUSE_FAILED_WORK,
	CAUSE_LATE_RANK,
	CAUSE_LAUNCH_BOUND,
	CAUSE_COMPUTING,
	CAUSE_STARVED,
	CAUSE_QUOTA,
	CAUSE_LOCK,
	CAUSE_GIL,
	CAUSE_GARBAGE,
	CAUSE_INPUT,
	CAUSE_RECLAIM,
	CAUSE_SLEEP,
	CAUSE_BLOCKED,
	CAUSE_SYNCS,
	CAUSE_BLOCKING_COPIES,
	CAUSE_PAGEABLE_COPIES,
	CAUSE_ALLOCATIONS,
	CAUSE_MODULE_LOADS,
	CAUSE_THROTTLING,
	CAUSE_LEAK,
	CAUSE_ERRORS,
	CAUSES,
	NO_CAUSE = CAUSES, /* such as a server's wait for a request */
};

struct cause_text {
	const char *id, *title, *advice;
};

extern const struct cause_text cause_texts[CAUSES];

/* The evidence and the code are those of the process that lost the most. */
struct finding {
	enum cause cause;
	int64_t lost_ns; /* an estimate, over all processes; NONE if it costs no time that we can
	                    tell */
	int64_t worst_ns;
	int processes;
	char *who, *evidence;
	GStrv code;
};

struct thread_split {
	char *who, *name;
	const char *host;
	int64_t pid, rank, tid, launches;
	int64_t ns[SHARES];
	int64_t bins[BINS][SHARES];
};

struct stall {
	int64_t ns, wall_ns, tid;
	char *who, *state;
	GStrv code;
};

/* What is compared between processes, once all nodes have been read. */
struct peer {
	char *who;
	bool has_rank, is_stuck;
	int64_t steady_ns, waited_ns, collectives;
	GStrv gap_code;    /* where its time between launches goes */
	int64_t silent_ns; /* 0 if it had ended */
	char *place;       /* where it stood at the end */
	GStrv code;
};

struct explanation {
	struct job *job;
	int64_t length_ns;
	int64_t steady_ns;  /* over all processes that kept a GPU at work */
	GPtrArray *threads; /* the busiest first */
	GArray *findings, *stalls, *peers;
};

struct explanation *explanation__new(struct job *job);
void explanation__free(struct explanation *explanation);
DEFINE_AUTO(explanation)

void explanation__print(const struct explanation *explanation, FILE *out);
json_t *explanation__json(const struct explanation *explanation);
/* Sentences that the text and the page share. The caller frees them. */
char *explanation__verdict(const struct explanation *explanation);
char *finding__who(const struct finding *finding);
char *finding__cost(const struct finding *finding, const struct explanation *explanation);
struct table *explanation__thread_table(const struct explanation *explanation);
struct table *explanation__stall_table(const struct explanation *explanation);

/* For the parts that find things. These take the strings. */
void explanation__add(struct explanation *explanation, enum cause cause, int64_t lost_ns, char *who,
                      GStrv code, char *evidence);
/* Such as "rank 3 (process 4242 on gpu7)". */
char *explanation__who(const struct explanation *explanation, const struct node *node, int64_t pid,
                       int64_t rank);
GStrv node__code(struct node *node, int64_t stack);

/* Gives the stack of the largest loss. */
int64_t losses__find(struct explanation *explanation, struct timeline *timeline,
                     struct feeder *feeder);
void stalls__find(struct explanation *explanation, struct timeline *timeline,
                  struct feeder *feeder);
void faults__find(struct explanation *explanation, struct timeline *timeline);
void peers__add(struct explanation *explanation, struct timeline *timeline, struct feeder *feeder,
                int64_t gap_stack);
void peers__compare(struct explanation *explanation);
