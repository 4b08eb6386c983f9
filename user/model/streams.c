#include "user/model/streams.h"

#include "uprobes/layouts.h"
#include "user/model/contexts.h"
#include "user/model/omissions.h"

enum {
	MAX_STREAMS = 1 << 14,
	MAX_EVENTS = 1 << 18,
	MAX_WAITS = 64,
};

/* A point in a stream. */
struct event {
	struct stream *stream; /* NULL: in all streams of the context */
	struct context *context;
	int64_t time_ns;
	struct graph_capture *capture;
};

struct wait {
	struct stream *other;
	int64_t until_ns; /* in the other stream */
	int64_t since_ns; /* in ours */
};

struct streams {
	struct process *process;
	GHashTable *all;
	GHashTable *events;
	GPtrArray *pending;
	struct stream unseen; /* also takes the streams that there is no room for */
	int64_t idle_since_ns;
};

static void stream__clear(struct stream *stream)
{
	g_clear_pointer(&stream->waits, g_array_unref);
	g_clear_pointer(&stream->capture, capture__release);
}

static void stream__free(struct stream *stream)
{
	stream__clear(stream);
	g_free(stream);
}

static void event__free(struct event *event)
{
	capture__release(event->capture);
	g_free(event);
}

struct streams *streams__new(struct process *process)
{
	struct streams *streams = g_new(struct streams, 1);

	*streams = (struct streams){
		.process = process,
		.all = integer_map_new(stream__free),
		.events = integer_map_new(event__free),
		.pending = g_ptr_array_new(),
		.unseen.context = contexts__unknown(process->cuda->contexts),
	};
	return streams;
}

void streams__free(struct streams *streams)
{
	g_hash_table_unref(streams->all);
	g_hash_table_unref(streams->events);
	g_ptr_array_unref(streams->pending);
	stream__clear(&streams->unseen);
	g_free(streams);
}

static struct stream *find_by_key(struct streams *streams, uint64_t key, struct stream blank)
{
	struct stream *stream = g_hash_table_lookup(streams->all, KEY(key));

	if (stream)
		return stream;
	if (g_hash_table_size(streams->all) == MAX_STREAMS)
		return &streams->unseen;
	stream = g_memdup2(&blank, sizeof(blank));
	g_hash_table_insert(streams->all, KEY(key), stream);
	return stream;
}

/* Streams with no handle of their own get a key that is no user-space address. */
static uint64_t implicit_key(const struct context *context, uint32_t thread)
{
	return UINT64_C(1) << 63 | (uint64_t)context->number << 32 | thread;
}

struct stream *streams__find(struct streams *streams, const struct call *call)
{
	if (call->stream > CUDA_STREAM_PER_THREAD)
		return find_by_key(streams, call->stream,
		                   (struct stream){ streams->unseen.context });

	struct context *context = contexts__current(call->process->cuda->contexts, call->thread);
	bool per_thread = call->stream ? call->stream == CUDA_STREAM_PER_THREAD
	                               : call->variant->per_thread_stream;

	return find_by_key(
		streams, implicit_key(context, per_thread ? call->thread->id : 0),
		(struct stream){ context, .is_legacy = !per_thread, .blocks_legacy = true });
}

void streams__write_idle(const struct streams *streams, int64_t time_ns)
{
	struct model *model = streams->process->model;
	int64_t since_ns = streams->idle_since_ns;

	if (since_ns && since_ns < time_ns && !omissions__was_paused_at(model->omissions, since_ns))
		model__add(model, TABLE_IDLE,
		           &(struct idle_row){ streams->process->row.id, since_ns, time_ns });
}

void streams__close_idle(struct streams *streams, int64_t time_ns)
{
	streams__write_idle(streams, time_ns);
	streams->idle_since_ns = 0;
}

static void queue(struct streams *streams, struct stream *stream, int64_t start_ns, int64_t end_ns)
{
	if (streams->idle_since_ns)
		streams__close_idle(streams, start_ns);
	stream->queued_ns = MAX(stream->queued_ns, end_ns);
	if (!stream->is_pending)
		g_ptr_array_add(streams->pending, stream);
	stream->is_pending = true;
}

void streams__queue(struct streams *streams, struct stream *stream, const struct call *call)
{
	queue(streams, stream, call->start_ns, call->end_ns);
}

void streams__queue_unseen(struct streams *streams, int64_t start_ns, int64_t end_ns)
{
	queue(streams, &streams->unseen, start_ns, end_ns);
}

/* Follows the waits: what a finished stream waited for has finished too. */
static void mark_finished(struct streams *streams, struct stream *first, int64_t until_ns)
{
	g_autoptr(GArray) todo = ARRAY_OF(struct wait);

	g_array_append_vals(todo, &(struct wait){ first, until_ns }, 1);
	for (guint i = 0; i < todo->len; i++) {
		struct wait next = g_array_index(todo, struct wait, i);
		struct stream *stream = next.other;

		if (next.until_ns <= stream->finished_ns)
			continue;
		stream->finished_ns = next.until_ns;
		for (guint j = 0; stream->waits && j < stream->waits->len; j++)
			if (g_array_index(stream->waits, struct wait, j).since_ns <= next.until_ns)
				g_array_append_val(todo,
				                   g_array_index(stream->waits, struct wait, j));
		/* Work in the legacy stream first waits for all blocking streams. */
		for (guint j = 0; stream->is_legacy && j < streams->pending->len; j++) {
			struct stream *other = streams->pending->pdata[j];
			int64_t reach_ns = other->is_legacy ? next.until_ns : stream->queued_ns;

			if (other->blocks_legacy && reach_ns <= next.until_ns &&
			    context__is_same(other->context, stream->context))
				g_array_append_vals(todo, &(struct wait){ other, reach_ns }, 1);
		}
	}
}

static void sweep(struct streams *streams, int64_t time_ns)
{
	for (guint i = streams->pending->len; i--;) {
		struct stream *stream = streams->pending->pdata[i];

		stream->is_pending = stream->queued_ns > stream->finished_ns;
		if (!stream->is_pending)
			g_ptr_array_remove_index_fast(streams->pending, i);
	}
	if (!streams->pending->len && !streams->idle_since_ns)
		streams->idle_since_ns = time_ns;
}

void streams__finish(struct streams *streams, struct stream *stream, int64_t until_ns,
                     int64_t time_ns)
{
	/* The default streams of an unknown context may be several. */
	bool is_one_stream =
		!stream->blocks_legacy || context__is_same(stream->context, stream->context);

	if (stream == &streams->unseen || !is_one_stream)
		return;
	mark_finished(streams, stream, until_ns);
	sweep(streams, time_ns);
}

void streams__finish_context(struct streams *streams, const struct context *context,
                             int64_t until_ns, int64_t time_ns)
{
	for (guint i = 0; i < streams->pending->len; i++) {
		struct stream *stream = streams->pending->pdata[i];

		if (context__is_same(stream->context, context))
			mark_finished(streams, stream, until_ns);
	}
	sweep(streams, time_ns);
}

void stream__join_capture(struct stream *stream, struct graph_capture *capture)
{
	struct graph_capture *former = stream->capture;

	stream->capture = capture__acquire(capture);
	capture__release(former);
}

static struct context *context_given(const struct call *call, uint64_t handle)
{
	struct contexts *contexts = call->process->cuda->contexts;

	return handle ? contexts__find(contexts, handle)
	              : contexts__current(contexts, call->thread);
}

static void record_event(struct streams *streams, const struct call *call)
{
	struct event event = { .time_ns = call->start_ns };

	if (export__has(call->export, 's')) {
		event.stream = streams__find(streams, call);
		event.capture = capture__acquire(stream__capture(event.stream));
	} else {
		event.context = context_given(call, call->other);
	}
	if (g_hash_table_size(streams->events) == MAX_EVENTS)
		g_hash_table_remove_all(streams->events);
	g_hash_table_insert(streams->events, KEY(call->subject), g_memdup2(&event, sizeof(event)));
}

/* Keeps only the latest wait on each other stream, which can only understate what has finished. */
static void wait_for(struct stream *stream, const struct event *event, int64_t time_ns)
{
	struct wait wait = { event->stream, event->time_ns, time_ns };

	if (!stream->waits)
		stream->waits = ARRAY_OF(struct wait);
	FOR_EACH_ITEM(struct wait, former, stream->waits) {
		if (former->other == wait.other) {
			*former = wait;
			return;
		}
	}
	if (stream->waits->len == MAX_WAITS)
		g_array_remove_index(stream->waits, 0);
	g_array_append_val(stream->waits, wait);
}

static void use_event(struct streams *streams, const struct call *call)
{
	const struct event *event = g_hash_table_lookup(streams->events, KEY(call->subject));
	bool is_sync = call->export->operation == OP_SYNC_EVENT;

	if (!event)
		return;
	if (event->capture) {
		if (!is_sync && event->capture->is_active)
			stream__join_capture(streams__find(streams, call), event->capture);
	} else if (is_sync && event->stream) {
		streams__finish(streams, event->stream, event->time_ns, call->end_ns);
	} else if (is_sync) {
		streams__finish_context(streams, event->context, event->time_ns, call->end_ns);
	} else if (event->stream && event->stream != &streams->unseen) {
		struct stream *stream = streams__find(streams, call);

		if (!stream__capture(stream))
			wait_for(stream, event, call->end_ns);
	}
}

/* Work that the handle's former stream left running passes to its context. */
static void create_stream(struct streams *streams, const struct call *call)
{
	struct stream *stream =
		find_by_key(streams, call->subject, (struct stream){ streams->unseen.context });

	if (stream == &streams->unseen)
		return;
	if (stream->is_pending) {
		queue(streams,
		      find_by_key(streams, implicit_key(stream->context, UINT32_MAX),
		                  (struct stream){ stream->context }),
		      stream->queued_ns, stream->queued_ns);
		stream->finished_ns = stream->queued_ns;
	}
	stream__clear(stream);
	stream->context = context_given(call, call->other);
	stream->blocks_legacy = !(call->count & CUDA_STREAM_NON_BLOCKING);
}

void streams__follow(struct streams *streams, const struct call *call)
{
	switch (call->export->operation) {
	case OP_SYNC_CONTEXT:
		streams__finish_context(streams, context_given(call, call->subject), call->start_ns,
		                        call->end_ns);
		break;
	case OP_SYNC_STREAM:
		streams__finish(streams, streams__find(streams, call), call->start_ns,
		                call->end_ns);
		break;
	case OP_EVENT_RECORD:
		record_event(streams, call);
		break;
	case OP_SYNC_EVENT:
	case OP_STREAM_WAIT:
		use_event(streams, call);
		break;
	case OP_EVENT_DESTROY:
		g_hash_table_remove(streams->events, KEY(call->subject));
		break;
	case OP_STREAM_CREATE:
		create_stream(streams, call);
		break;
	default:
		break;
	}
}
