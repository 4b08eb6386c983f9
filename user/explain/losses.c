/* Shares out the time in which a process's GPU had nothing to do among what the host did then. */
#include "user/base/text.h"
#include "user/explain/tally.h"
#include "user/explain/waits.h"
#include "user/reports/frames.h"
#include "user/symbols/locations.h"

enum {
	MIN_PIECES = 20,
	MIN_PIECES_PER_S = 5,
	NOTABLE_PART = 20, /* of the steady time */
	NOTABLE_NS = 20000000,
	SLICES = 8, /* what is in a loop comes in most slices of its time */
	MIN_SLICES = 5,
	RETURN_NS = 50000, /* from getting a CPU to leaving the driver */
	PIECES_PER_FREQUENT_SYNC = 8,
	FREQUENT_SYNCS_PER_S = 200,
	RECLAIM_PART = 10, /* of the samples; then the rest of the kernel's time is its doing too */
};

struct loss {
	int64_t ns, times, samples;
	GHashTable *stacks, *reasons, *wakers;
	unsigned int slices;
};

struct ledger {
	struct timeline *timeline;
	struct feeder *feeder;
	struct loss *losses; /* by cause */
	int64_t samples, kernel_samples;
	int64_t running_while_idle_ns[2]; /* in proven idleness: launching, and in gaps */
};

static void note_sample(struct ledger *ledger, int64_t stack)
{
	static const char *const collecting[] = { GARBAGE_COLLECTION, "gc_collect_main",
		                                  "_PyGC_Collect", NULL };
	static const char *const reclaiming[] = { "try_to_free_",         "do_try_to_free_pages",
		                                  "shrink_node",          "shrink_lruvec",
		                                  "try_to_compact_pages", NULL };
	g_autoptr(GPtrArray) frames = frames__of(node__frames(ledger->timeline->node), stack);
	enum cause cause = stack__mentions(frames, reclaiming)   ? CAUSE_RECLAIM
	                   : stack__mentions(frames, collecting) ? CAUSE_GARBAGE
	                                                         : CAUSE_COMPUTING;

	ledger->samples++;
	ledger->kernel_samples += cause == CAUSE_COMPUTING && frames->len &&
	                          ((const struct frame *)frames->pdata[0])->kind == FRAME_KERNEL;
	ledger->losses[cause].samples++;
	tally__add(ledger->losses[cause].stacks, stack, 1);
}

static void charge_running(struct ledger *ledger, const struct segment *segment,
                           const struct lane *lane, struct stretch time)
{
	bool is_gap = segment->kind == SEGMENT_GAP;

	ledger->losses[is_gap ? CAUSE_COMPUTING : CAUSE_LAUNCH_BOUND].ns += stretch__ns(time);
	ledger->running_while_idle_ns[is_gap] += stretches__overlap(ledger->feeder->idle, time);
	if (is_gap)
		FOR_EACH_OVERLAPPING(struct sample, sample, lane->samples, time)
			note_sample(ledger, sample->stack);
}

static void charge_wait(struct ledger *ledger, const struct lane *lane, const struct off_cpu *off,
                        int64_t ns)
{
	struct loss *loss = &ledger->losses[waits__cause(ledger->timeline, lane, off)];

	loss->ns += ns;
	loss->times++;
	tally__add(loss->reasons, off->reason, ns);
	tally__add(loss->wakers, off->waker_tid > 0 ? off->waker_tid : NONE, ns);
	tally__add(loss->stacks, waits__stack(ledger->timeline, lane, off), ns);
}

/* A thread that is handed the work by the one that launched before it is not the one that is late.
 */
/* NOLINTNEXTLINE(misc-no-recursion): once at most */
static void charge(struct ledger *ledger, const struct segment *segment, const struct lane *lane,
                   struct stretch time)
{
	FOR_EACH_OVERLAPPING(struct off_cpu, off, lane->off_cpu, time) {
		struct stretch part = stretch__clip(off->time, time);

		charge_running(ledger, segment, lane,
		               (struct stretch){ time.start_ns, part.start_ns });
		if (lane != segment->former && off->waker_tid == segment->former->tid)
			charge(ledger, segment, segment->former, part);
		else
			charge_wait(ledger, lane, off, stretch__ns(part));
		time.start_ns = part.end_ns;
	}
	charge_running(ledger, segment, lane, time);
}

static void charge_call(struct ledger *ledger, const struct segment *segment, struct stretch time)
{
	struct loss *loss = &ledger->losses[segment->kind == SEGMENT_LOADING ? CAUSE_MODULE_LOADS
	                                                                     : CAUSE_ALLOCATIONS];
	struct stretch steady = ledger->feeder->steady;

	loss->ns += stretch__ns(time);
	loss->times++;
	loss->slices |=
		1U << (time.start_ns - steady.start_ns) / (stretch__ns(steady) / SLICES + 1);
	tally__add(
		loss->stacks,
		node__stack_at(ledger->timeline->node, segment->lane->id, segment->time.start_ns),
		stretch__ns(time));
}

/* A sync that has been woken has ended, however long its thread then waits for a CPU. */
static struct stretch with_wait_for_cpu(const struct lane *lane, struct stretch idle)
{
	struct stretch just_before = { idle.start_ns - RETURN_NS, idle.start_ns };

	FOR_EACH_OVERLAPPING(struct off_cpu, off, lane->off_cpu, just_before)
		if (off_cpu__is_runnable(off) && off != (void *)lane->off_cpu->data &&
		    off[-1].time.end_ns == off->time.start_ns)
			return (struct stretch){ off->time.start_ns, idle.end_ns };
	return idle;
}

static void charge_starved_time(struct ledger *ledger)
{
	struct feeder *feeder = ledger->feeder;
	g_autoptr(GArray) starved = stretches__complement(feeder->gpu_busy, feeder->steady);

	FOR_EACH_OVERLAPPING(struct stretch, idle, feeder->idle, feeder->steady)
		g_array_append_vals(
			starved,
			(struct stretch[]){ stretch__clip(with_wait_for_cpu(feeder->busiest, *idle),
		                                          feeder->steady) },
			1);
	stretches__settle(starved);
	FOR_EACH_ITEM(struct segment, segment, feeder->segments) {
		FOR_EACH_OVERLAPPING(struct stretch, stretch, starved, segment->time) {
			if (segment->kind >= SEGMENT_ALLOCATING)
				charge_call(ledger, segment,
				            stretch__clip(*stretch, segment->time));
			else if (segment->kind != SEGMENT_POLLING)
				charge(ledger, segment, segment->lane,
				       stretch__clip(*stretch, segment->time));
		}
	}
}

static void move(struct ledger *ledger, enum cause from, enum cause to, double ns)
{
	int64_t moved = MIN((int64_t)ns, ledger->losses[from].ns);

	ledger->losses[from].ns -= moved;
	ledger->losses[to].ns += moved;
}

static void split_computing_by_samples(struct ledger *ledger)
{
	struct loss *reclaim = &ledger->losses[CAUSE_RECLAIM];
	double ns_per_sample =
		(double)ledger->losses[CAUSE_COMPUTING].ns / (double)MAX(ledger->samples, 1);
	int64_t refaults =
		reclaim->samples * RECLAIM_PART > ledger->samples ? ledger->kernel_samples : 0;

	move(ledger, CAUSE_COMPUTING, CAUSE_GARBAGE,
	     ns_per_sample * (double)ledger->losses[CAUSE_GARBAGE].samples);
	move(ledger, CAUSE_COMPUTING, CAUSE_RECLAIM,
	     ns_per_sample * (double)(reclaim->samples + refaults));
}

/* Without the syncs, host work could hide behind as much GPU time as was waited for. */
static void blame_frequent_syncs(struct ledger *ledger)
{
	const struct feeder *feeder = ledger->feeder;
	int64_t drains = feeder->syncs.calls + feeder->blocking_copies.calls;
	enum cause cause = feeder->syncs.calls >= feeder->blocking_copies.calls
	                           ? CAUSE_SYNCS
	                           : CAUSE_BLOCKING_COPIES;

	if (drains * PIECES_PER_FREQUENT_SYNC < feeder->pieces &&
	    (double)drains * NS_PER_S <
	            (double)FREQUENT_SYNCS_PER_S * (double)stretch__ns(feeder->work))
		return;
	move(ledger, CAUSE_LAUNCH_BOUND, cause,
	     (double)(2 * drains >= feeder->pieces ? ledger->losses[CAUSE_LAUNCH_BOUND].ns
	                                           : ledger->running_while_idle_ns[false]));
	move(ledger, CAUSE_COMPUTING, cause,
	     (double)MIN(ledger->running_while_idle_ns[true], feeder->waited_ns));
}

static char *describe_waits(const struct ledger *ledger, const struct loss *loss)
{
	struct off_cpu usual = { .reason = (int32_t)tally__heaviest(loss->reasons),
		                 .waker_tid = (int32_t)tally__heaviest(loss->wakers) };
	const struct lane *waker = waits__waker(ledger->timeline, &usual);
	const char *reason = timeline__reason(ledger->timeline, &usual);
	g_autofree char *times = text__count(loss->times);
	g_autofree char *each = text__duration(loss->ns / MAX(loss->times, 1));
	g_autofree char *by =
		waker ? g_strdup_printf("; ended by thread %" PRId64 " (%s) of process %" PRId64,
	                                waker->tid, waker->name, waker->feeder->pid)
		      : g_strdup("");

	return g_strdup_printf("%s waits of %s on average%s%s%s", times, each,
	                       *reason ? ", mostly: " : "", reason, by);
}

static char *describe_habit(const struct habit *habit, const char *what,
                            const struct feeder *feeder)
{
	g_autofree char *rate = text__count(
		(int64_t)((double)habit->calls * NS_PER_S / (double)stretch__ns(feeder->work)));
	g_autofree char *bytes = text__bytes(habit->bytes / MAX(habit->calls, 1));

	if (habit->bytes)
		return g_strdup_printf("%s %s a second, of %s on average", rate, what, bytes);
	if (habit == &feeder->syncs)
		return g_strdup_printf("%s %s a second, one for every %.1f pieces of work", rate,
		                       what, (double)feeder->pieces / (double)MAX(habit->calls, 1));
	return g_strdup_printf(
		"%s %s a second, while the host waits for the GPU %.0f%% of the time", rate, what,
		MIN(100, 100 * (double)feeder->waited_ns / (double)stretch__ns(feeder->work)));
}

/* NULL for a cause that is not one of calling too often. */
static const struct habit *habit_behind(enum cause cause, const struct feeder *feeder)
{
	const struct habit *const habits[CAUSES] = {
		[CAUSE_LAUNCH_BOUND] = &feeder->launches,
		[CAUSE_SYNCS] = &feeder->syncs,
		[CAUSE_BLOCKING_COPIES] = &feeder->blocking_copies,
		[CAUSE_PAGEABLE_COPIES] = &feeder->pageable_copies,
	};

	return habits[cause];
}

static void report(struct explanation *explanation, struct ledger *ledger, enum cause cause)
{
	const struct feeder *feeder = ledger->feeder;
	const struct loss *loss = &ledger->losses[cause];
	const struct habit *habit = habit_behind(cause, feeder);
	bool is_of_calls = cause == CAUSE_ALLOCATIONS || cause == CAUSE_MODULE_LOADS;
	int64_t stack = tally__heaviest(habit ? habit->stacks : loss->stacks);
	char *evidence;

	if (loss->ns < MAX(NOTABLE_NS, stretch__ns(feeder->steady) / NOTABLE_PART) ||
	    (is_of_calls && __builtin_popcount(loss->slices) < MIN_SLICES))
		return;
	if (habit)
		evidence = describe_habit(habit,
		                          cause == CAUSE_LAUNCH_BOUND ? "launches"
		                          : cause == CAUSE_SYNCS      ? "syncs"
		                                                      : "such copies",
		                          feeder);
	else if (is_of_calls)
		evidence = g_strdup_printf("%" PRId64 " slow calls, spread over the whole run",
		                           loss->times);
	else if (loss->samples || !loss->times)
		evidence = g_strdup_printf("%" PRId64 " of the %" PRId64
		                           " CPU samples between launches",
		                           loss->samples, ledger->samples);
	else
		evidence = describe_waits(ledger, loss);
	/* A thread that wants a CPU is held up wherever it is. */
	explanation__add(
		explanation, cause, loss->ns,
		explanation__who(explanation, ledger->timeline->node, feeder->pid, feeder->rank),
		node__code(ledger->timeline->node,
	                   stack != NONE ? stack : tally__heaviest(feeder->launches.stacks)),
		evidence);
}

int64_t losses__find(struct explanation *explanation, struct timeline *timeline,
                     struct feeder *feeder)
{
	struct loss losses[CAUSES + 1];
	struct ledger ledger = { timeline, feeder, losses };
	const struct loss *largest = &ledger.losses[CAUSE_COMPUTING];

	if (feeder->pieces < MIN_PIECES || !stretch__ns(feeder->steady) ||
	    feeder->pieces < stretch__ns(feeder->steady) / NS_PER_S * MIN_PIECES_PER_S)
		return NONE;
	for (int cause = 0; cause <= CAUSES; cause++)
		ledger.losses[cause] = (struct loss){ .stacks = tally__new(),
			                              .reasons = tally__new(),
			                              .wakers = tally__new() };
	charge_starved_time(&ledger);
	split_computing_by_samples(&ledger);
	blame_frequent_syncs(&ledger);
	ledger.losses[CAUSE_BLOCKING_COPIES].ns += feeder->blocking_copies.ns;
	ledger.losses[CAUSE_PAGEABLE_COPIES].ns += feeder->pageable_copies.ns;
	explanation->steady_ns += stretch__ns(feeder->steady);
	for (int cause = 0; cause < CAUSES; cause++) {
		report(explanation, &ledger, cause);
		if (ledger.losses[cause].ns > largest->ns &&
		    g_hash_table_size(ledger.losses[cause].stacks))
			largest = &ledger.losses[cause];
	}

	int64_t stack = tally__heaviest(largest->stacks);

	for (struct loss *loss = ledger.losses; loss <= ledger.losses + CAUSES; loss++) {
		g_hash_table_unref(loss->stacks);
		g_hash_table_unref(loss->reasons);
		g_hash_table_unref(loss->wakers);
	}
	return stack;
}
