#include "user/explain/waits.h"

#include "user/reports/frames.h"

/* Something outside the job that keeps it waiting this long has nothing for it to do. */
#define IDLE_NS (250 * NS_PER_MS)

static bool begins_with_any(const char *text, const char *const *prefixes)
{
	for (; *prefixes; prefixes++)
		if (g_str_has_prefix(text, *prefixes))
			return true;
	return false;
}

#define BEGINS(text, ...) begins_with_any(text, (const char *const[]){ __VA_ARGS__, NULL })

struct lane *waits__waker(const struct timeline *timeline, const struct off_cpu *off)
{
	return off->waker_tid > 0 ? g_hash_table_lookup(timeline->lanes_by_tid, KEY(off->waker_tid))
	                          : NULL;
}

int64_t waits__stack(const struct timeline *timeline, const struct lane *lane,
                     const struct off_cpu *off)
{
	return node__stack_at(timeline->node, lane->id, off->time.start_ns);
}

const struct off_cpu *waits__dominant(const struct lane *lane, struct stretch time)
{
	FOR_EACH_OVERLAPPING(struct off_cpu, off, lane->off_cpu, time)
		if (2 * stretch__ns(stretch__clip(off->time, time)) >= stretch__ns(time))
			return off;
	return NULL;
}

static enum cause by_reason(const struct timeline *timeline, const struct off_cpu *off)
{
	const char *reason = timeline__reason(timeline, off);
	bool is_from_outside = !waits__waker(timeline, off);

	if (off_cpu__is_runnable(off))
		return strcmp(reason, REASON_THROTTLED) ? CAUSE_STARVED : CAUSE_QUOTA;
	if (strstr(reason, REASON_RECLAIM))
		return CAUSE_RECLAIM;
	if (BEGINS(reason, "futex"))
		return strstr(reason, REASON_GIL) ? CAUSE_GIL : CAUSE_LOCK;
	if (BEGINS(reason, "nanosleep"))
		return CAUSE_SLEEP;
	if (BEGINS(reason, "stopped", "pause", "read terminal", "accept"))
		return NO_CAUSE;
	if (BEGINS(reason, "read file", "page fault", "open", "newfstatat", "statx", "getdents"))
		return CAUSE_INPUT;
	if (BEGINS(reason, "epoll_wait", "poll socket", "select"))
		return is_from_outside ? NO_CAUSE : CAUSE_INPUT;
	if (BEGINS(reason, "read", "recv", "poll"))
		return is_from_outside && stretch__ns(off->time) >= IDLE_NS ? NO_CAUSE
		                                                            : CAUSE_INPUT;
	return CAUSE_BLOCKED;
}

static bool is_in_loader(const struct timeline *timeline, int64_t stack)
{
	g_autoptr(GPtrArray) frames =
		stack == NONE ? g_ptr_array_new() : frames__of(node__frames(timeline->node), stack);

	for (guint i = 0; i < frames->len; i++) {
		const char *file = ((const struct frame *)frames->pdata[i])->file ?: "";

		if (g_str_has_suffix(file, "/dataloader.py") || g_str_has_suffix(file, "/queue.py"))
			return true;
	}
	return false;
}

/* A queue is a lock too, so see what the thread at its other end was waiting for. */
enum cause waits__cause(const struct timeline *timeline, const struct lane *lane,
                        const struct off_cpu *off)
{
	enum cause cause = by_reason(timeline, off);

	if (cause != CAUSE_LOCK)
		return cause;

	const struct lane *waker = waits__waker(timeline, off);
	const struct off_cpu *its_wait = waker ? waits__dominant(waker, off->time) : NULL;
	enum cause its_cause = its_wait ? by_reason(timeline, its_wait) : CAUSE_LOCK;

	if (its_cause == CAUSE_INPUT || its_cause == NO_CAUSE)
		return its_cause;
	return is_in_loader(timeline, waits__stack(timeline, lane, off)) ? CAUSE_INPUT : CAUSE_LOCK;
}
