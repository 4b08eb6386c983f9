/*
 * What a process has queued on each stream, and how much of it is proved finished. When all of it
 * is, the GPU has nothing of this process's to do until the next work is queued.
 */
#pragma once

#include "user/model/graphs.h"

/* Lasts as long as the process, and serves again when its handle does. */
struct stream {
	struct context *context;
	int64_t queued_ns;   /* when the last work was queued */
	int64_t finished_ns; /* all that was queued until then has finished */
	GArray *waits;
	struct graph_capture *capture;
	bool is_legacy;
	bool blocks_legacy; /* known not to have been made non-blocking */
	bool is_pending;
};

struct streams *streams__new(struct process *process);
void streams__free(struct streams *streams);

/* Syncs, events, and the making of streams. */
void streams__follow(struct streams *streams, const struct call *call);

struct stream *streams__find(struct streams *streams, const struct call *call);
void streams__queue(struct streams *streams, struct stream *stream, const struct call *call);

/* Work may have been queued anywhere. Only a sync of the context can prove that finished. */
void streams__queue_unseen(struct streams *streams, int64_t start_ns, int64_t end_ns);

/* By `time_ns`, all that was queued until `until_ns` had finished. */
void streams__finish(struct streams *streams, struct stream *stream, int64_t until_ns,
                     int64_t time_ns);
void streams__finish_context(struct streams *streams, const struct context *context,
                             int64_t until_ns, int64_t time_ns);

/* Both write the stretch of idleness until then, if there is one. The second ends it. */
void streams__write_idle(const struct streams *streams, int64_t time_ns);
void streams__close_idle(struct streams *streams, int64_t time_ns);

/* NULL unless its work goes into a graph. */
static inline struct graph_capture *stream__capture(const struct stream *stream)
{
	return stream->capture && stream->capture->is_active ? stream->capture : NULL;
}

void stream__join_capture(struct stream *stream, struct graph_capture *capture);
