/* Writes Perfetto's packets, each as it comes. Times are since the job's start. */
#pragma once

#include "user/reports/frames.h"

/* What the details pane shows of a slice: a text that has been interned, or a size. */
struct slice {
	uint64_t track, name;
	int64_t start_ns,
		end_ns; /* an end of NONE never comes; one equal to the start makes an instant */
	uint64_t details;
	int64_t bytes;
	uint64_t flow;
};

struct packets *packets__new(FILE *out);
void packets__free(struct packets *packets);
DEFINE_AUTO(packets)

/* Each gives the new track. */
uint64_t packets__process(struct packets *packets, int32_t pid, const char *name);
uint64_t packets__thread(struct packets *packets, int32_t pid, int32_t tid, const char *name);
uint64_t packets__track(struct packets *packets, uint64_t parent, const char *name,
                        bool is_counter);

/* Each gives an id, and writes the text the first time. */
uint64_t packets__name(struct packets *packets, const char *text);
uint64_t packets__details(struct packets *packets, const char *text);
uint64_t packets__stack(struct packets *packets, const GPtrArray *frames);

void packets__slice(struct packets *packets, const struct slice *slice);
void packets__count(struct packets *packets, uint64_t track, int64_t time_ns, int64_t value);
void packets__sample(struct packets *packets, int32_t pid, int32_t tid, int64_t time_ns,
                     uint64_t stack);
