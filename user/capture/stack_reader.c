#include "user/capture/stack_reader.h"

#include <stdatomic.h>

struct stack_reader {
	struct ring_buffer *ring;
	struct unwinder *unwinder;
	GAsyncQueue *finished;
	GThread *thread;
	GMutex lock;
	GCond advanced;
	int64_t known_until_ns; /* INT64_MAX: time to finish */
	_Atomic int64_t deadline_ns;
	_Atomic int64_t unwound_until_ns;
	int64_t dropped;
};

static int64_t wait_until_known(struct stack_reader *reader, int64_t time_ns)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&reader->lock);

	while (reader->known_until_ns <= time_ns)
		g_cond_wait(&reader->advanced, &reader->lock);
	return reader->known_until_ns;
}

static int on_piece(void *context, void *record, size_t size)
{
	struct stack_reader *reader = context;
	const struct piece_header *piece = record;
	bool is_end = piece->type == PIECE_END;

	if (reader->deadline_ns && now_ns() > reader->deadline_ns) {
		reader->dropped += is_end;
		return 0;
	}
	if (is_end)
		wait_until_known(reader, (int64_t)((const struct end_piece *)piece)->taken_ns);

	struct stack *stack = unwinder__take(reader->unwinder, piece);

	if (stack)
		g_async_queue_push(reader->finished, stack);
	return 0;
}

static void *run(void *argument)
{
	struct stack_reader *reader = argument;

	for (int64_t known_ns = 0; known_ns != INT64_MAX;) {
		known_ns = wait_until_known(reader, known_ns);
		ring_buffer__consume(reader->ring);
		reader->unwound_until_ns = known_ns;
	}
	return NULL;
}

struct stack_reader *stack_reader__new(struct programs *programs, struct address_spaces *spaces,
                                       GError **error)
{
	struct stack_reader *reader = g_new0(struct stack_reader, 1);

	reader->ring = ring_buffer__new(bpf_map__fd(programs->skeleton->maps.stack_pieces),
	                                on_piece, reader, NULL);
	if (!reader->ring) {
		fail_errno(error, "cannot map the BPF rings");
		g_free(reader);
		return NULL;
	}
	reader->unwinder = unwinder__new(spaces, &programs->skeleton->bss->code_epoch);
	reader->finished = g_async_queue_new_full((GDestroyNotify)stack__free);
	reader->thread = g_thread_new("gpbpf-unwind", run, reader);
	return reader;
}

void stack_reader__advance(struct stack_reader *reader, int64_t time_ns)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&reader->lock);

	reader->known_until_ns = MAX(reader->known_until_ns, time_ns);
	g_cond_signal(&reader->advanced);
}

int64_t stack_reader__unwound_until(const struct stack_reader *reader)
{
	return reader->unwound_until_ns;
}

struct stack *stack_reader__take(struct stack_reader *reader)
{
	return g_async_queue_try_pop(reader->finished);
}

int64_t stack_reader__finish(struct stack_reader *reader, int64_t deadline_ns)
{
	reader->deadline_ns = deadline_ns;
	stack_reader__advance(reader, INT64_MAX);
	if (reader->thread)
		g_thread_join(g_steal_pointer(&reader->thread));
	return reader->dropped;
}

void stack_reader__free(struct stack_reader *reader)
{
	if (!reader)
		return;
	stack_reader__finish(reader, now_ns());
	g_async_queue_unref(reader->finished);
	unwinder__free(reader->unwinder);
	ring_buffer__free(reader->ring);
	g_free(reader);
}
