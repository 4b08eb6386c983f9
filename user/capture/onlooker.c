#include "user/capture/onlooker.h"

#include "user/base/procfs.h"

#include <bpf/bpf.h>

enum {
	MIN_INTERVAL_MS = 10,
	MAX_INTERVAL_MS = 500,
	HURRIED_INTERVAL_MS = 2,
	RESTS_PER_PASS = 30, /* so it takes about 3% of one core at most */
	UNWINDING_US = 50,
	MAX_THREADS = 1 << 22,
};

struct onlooker {
	struct bpf_link *link;
	bool looks_unasked;
	GMutex lock;
	GCond changed;
	bool is_stopping;
	unsigned int asked, answered;
};

static void onlooker__clear(void *onlooker)
{
	bpf_link__destroy(((struct onlooker *)onlooker)->link);
}

/* Gives the CPU time that it has cost, and whether it left stacks owed. */
static int64_t look(struct onlooker *onlooker, bool *owes)
{
	int64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	AUTO_CLOSE int fd = bpf_iter_create(bpf_link__fd(onlooker->link));
	size_t count = 0;
	g_autofree char *taken = fd < 0 ? NULL : read_to_end(fd, MAX_THREADS, &count);

	*owes = taken && memchr(taken, false, count);
	return clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns +
	       (int64_t)count * UNWINDING_US * NS_PER_US;
}

static void *run(void *argument)
{
	struct onlooker *onlooker = argument;

	g_mutex_lock(&onlooker->lock);
	while (!onlooker->is_stopping) {
		unsigned int asked = onlooker->asked;
		int64_t rest_ms = MAX_INTERVAL_MS;
		bool owes = false;

		g_mutex_unlock(&onlooker->lock);
		if (onlooker->looks_unasked || asked != onlooker->answered)
			rest_ms = look(onlooker, &owes) * RESTS_PER_PASS / NS_PER_MS;
		g_mutex_lock(&onlooker->lock);
		if (!owes)
			onlooker->answered = asked;
		rest_ms = onlooker->asked != onlooker->answered
		                  ? HURRIED_INTERVAL_MS
		                  : CLAMP(rest_ms, MIN_INTERVAL_MS, MAX_INTERVAL_MS);
		if (!onlooker->is_stopping)
			g_cond_wait_until(&onlooker->changed, &onlooker->lock,
			                  g_get_monotonic_time() +
			                          rest_ms * G_TIME_SPAN_MILLISECOND);
	}
	g_mutex_unlock(&onlooker->lock);
	g_atomic_rc_box_release_full(onlooker, onlooker__clear);
	return NULL;
}

struct onlooker *onlooker__start(struct programs *programs, bool looks_unasked)
{
	struct bpf_link *link =
		bpf_program__attach_iter(programs->skeleton->progs.take_waiting_stacks, NULL);

	if (!link)
		return NULL;

	struct onlooker *onlooker = g_atomic_rc_box_new0(struct onlooker);

	onlooker->link = link;
	onlooker->looks_unasked = looks_unasked;
	g_thread_unref(g_thread_new("gpbpf-look", run, g_atomic_rc_box_acquire(onlooker)));
	return onlooker;
}

void onlooker__free(struct onlooker *onlooker)
{
	if (!onlooker)
		return;
	g_mutex_lock(&onlooker->lock);
	onlooker->is_stopping = true;
	g_cond_signal(&onlooker->changed);
	g_mutex_unlock(&onlooker->lock);
	g_atomic_rc_box_release_full(onlooker, onlooker__clear);
}

void onlooker__hurry(struct onlooker *onlooker)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&onlooker->lock);

	onlooker->asked++;
	g_cond_signal(&onlooker->changed);
}

bool onlooker__is_hurrying(struct onlooker *onlooker)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&onlooker->lock);

	return onlooker->asked != onlooker->answered;
}
