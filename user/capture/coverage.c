#include "user/capture/coverage.h"

#include "user/capture/closer.h"

enum {
	/* A hit that the new link passed over just before it was published needs the old one. */
	OVERLAP_MS = 5,
};

/* The links of all hot sets for one process, or for all. */
struct arming {
	pid_t pid;
	uint32_t generation;
	GArray *links;
	int64_t retired_ns;
};

struct wanted {
	pid_t pid;
	bool leader_exited;
	struct arming *arming;
	struct arming *private;
};

struct coverage {
	struct programs *programs;
	GArray *notes;
	GPtrArray *hot_sets;
	struct arming *shared;
	struct arming *wide;
	GHashTable *wanted;
	GQueue retired;
	struct closer *closer;
	uint32_t generation;
	bool has_neighbour;
	bool lost_alerts;
	bool said_why_wide;
	int64_t narrow_since_ns; /* 0 while a wide link is open */
};

static struct arming *arming__new(pid_t pid, uint32_t generation)
{
	struct arming *arming = g_new(struct arming, 1);

	*arming = (struct arming){ pid, generation, ARRAY_OF(int) };
	return arming;
}

static void disarm(struct coverage *coverage, struct arming *arming)
{
	if (!arming)
		return;
	FOR_EACH_ITEM(int, link, arming->links)
		closer__close(coverage->closer, *link);
	g_array_unref(arming->links);
	g_free(arming);
}

static void retire(struct coverage *coverage, struct arming **arming)
{
	if (!*arming)
		return;
	(*arming)->retired_ns = now_ns();
	g_queue_push_tail(&coverage->retired, g_steal_pointer(arming));
}

static bool extend(struct arming *arming, struct probe_set *set, GError **error)
{
	g_autoptr(GError) failure = NULL;

	if (probe_set__attach(set, arming->pid, arming->generation, arming->links, &failure) ||
	    failure->code == ESRCH)
		return true;
	g_propagate_error(error, g_steal_pointer(&failure));
	return false;
}

/* NULL, and a warning, on failure. */
static struct arming *arm(struct coverage *coverage, pid_t pid)
{
	struct arming *arming = arming__new(pid, ++coverage->generation);
	g_autoptr(GError) error = NULL;

	for (guint i = 0; i < coverage->hot_sets->len; i++) {
		if (extend(arming, coverage->hot_sets->pdata[i], &error))
			continue;
		notes__add(coverage->notes, (struct note){ NOTE_WARNING, "attach_failed", pid },
		           "%s", error->message);
		disarm(coverage, arming);
		return NULL;
	}
	coverage->programs->skeleton->bss->published_generation = arming->generation;
	return arming;
}

struct coverage *coverage__new(struct programs *programs, GArray *notes)
{
	struct coverage *coverage = g_new(struct coverage, 1);

	*coverage = (struct coverage){
		.programs = programs,
		.notes = notes,
		.hot_sets = g_ptr_array_new(),
		.shared = arming__new(0, 0),
		.wanted = integer_map_new(g_free),
		.closer = closer__new(),
	};
	coverage->wide = arm(coverage, 0);
	return coverage;
}

void coverage__free(struct coverage *coverage)
{
	if (!coverage)
		return;
	disarm(coverage, coverage->wide);
	FOR_EACH_VALUE(struct wanted, wanted, coverage->wanted) {
		disarm(coverage, wanted->arming);
		disarm(coverage, wanted->private);
	}
	while (coverage->retired.length)
		disarm(coverage, g_queue_pop_head(&coverage->retired));
	disarm(coverage, coverage->shared);
	closer__free(coverage->closer);
	g_hash_table_unref(coverage->wanted);
	g_ptr_array_unref(coverage->hot_sets);
	g_free(coverage);
}

bool coverage__add_sets(struct coverage *coverage, struct probe_set *shared, struct probe_set *hot,
                        GError **error)
{
	g_ptr_array_add(coverage->hot_sets, hot);
	if ((shared && !extend(coverage->shared, shared, error)) ||
	    (coverage->wide && !extend(coverage->wide, hot, error)))
		return false;
	FOR_EACH_VALUE(struct wanted, wanted, coverage->wanted)
		if (wanted->arming && !extend(wanted->arming, hot, error))
			return false;
	return true;
}

static const char *obstacle_to_narrowing(const struct coverage *coverage)
{

	if (coverage->lost_alerts)
		return "processes came faster than they could be armed";
	if (!programs__can_narrow(coverage->programs))
		return "this kernel's links for one process miss its other threads";
	FOR_EACH_VALUE(struct wanted, wanted, coverage->wanted)
		if (wanted->leader_exited)
			return "a traced process has lost its main thread";
	return NULL;
}

static void say_why_wide(struct coverage *coverage, const char *reason)
{
	if (!coverage->said_why_wide)
		notes__add(coverage->notes, (struct note){ NOTE_WARNING, "stay_wide" },
		           "other CUDA processes pay for the probes too, because %s", reason);
	coverage->said_why_wide = true;
}

static void widen(struct coverage *coverage, const char *reason)
{
	if (coverage->wide)
		return;
	say_why_wide(coverage, reason);
	coverage->wide = arm(coverage, 0);
	if (!coverage->wide)
		return;
	coverage->narrow_since_ns = 0;
	FOR_EACH_VALUE(struct wanted, wanted, coverage->wanted)
		retire(coverage, &wanted->arming);
}

static void narrow_if_possible(struct coverage *coverage)
{
	if (!coverage->has_neighbour || !coverage->wide)
		return;

	const char *obstacle = obstacle_to_narrowing(coverage);

	if (obstacle) {
		say_why_wide(coverage, obstacle);
		return;
	}
	FOR_EACH_VALUE(struct wanted, wanted, coverage->wanted) {
		wanted->arming = arm(coverage, wanted->pid);
		if (wanted->arming)
			continue;
		/* Threads have moved on to the links made so far, so the wide one must be newer. */
		coverage->has_neighbour = false;
		retire(coverage, &coverage->wide);
		widen(coverage, "a link for one process could not be made");
		return;
	}
	retire(coverage, &coverage->wide);
}

void coverage__want(struct coverage *coverage, pid_t pid, bool leader_exited)
{
	struct wanted *wanted = g_hash_table_lookup(coverage->wanted, KEY(pid));

	if (!wanted) {
		wanted = g_new0(struct wanted, 1);
		wanted->pid = pid;
		g_hash_table_insert(coverage->wanted, KEY(pid), wanted);
	}
	wanted->leader_exited |= leader_exited;
	if (wanted->leader_exited)
		widen(coverage, obstacle_to_narrowing(coverage));
	if (coverage->wide || wanted->arming)
		return;
	wanted->arming = arm(coverage, pid);
	if (!wanted->arming)
		widen(coverage, "a link for one process could not be made");
}

void coverage__add_private_set(struct coverage *coverage, pid_t pid, struct probe_set *set)
{
	struct wanted *wanted = g_hash_table_lookup(coverage->wanted, KEY(pid));

	if (!wanted)
		return;
	if (!wanted->private)
		wanted->private = arming__new(pid, 0);
	extend(wanted->private, set, NULL);
}

void coverage__note_neighbour(struct coverage *coverage)
{
	if (coverage->programs->skeleton->bss->neighbour_seen && coverage->has_neighbour)
		return;
	coverage->programs->skeleton->bss->neighbour_seen = true;
	coverage->has_neighbour = true;
	narrow_if_possible(coverage);
	if (!coverage->wide)
		notes__add(coverage->notes,
		           (struct note){ NOTE_INFO, "narrowed", .start_ns = now_ns() },
		           "another process uses a probed library, so each traced process has its "
		           "own probes");
}

static void on_first_hit(struct coverage *coverage, const struct alert *alert)
{
	pid_t pid = (pid_t)alert->pid;
	const struct wanted *wanted = g_hash_table_lookup(coverage->wanted, KEY(pid));
	int64_t narrow_since_ns = wanted && wanted->arming ? 0 : coverage->narrow_since_ns;
	int64_t possible_ns = (int64_t)alert->calls_possible_ns;
	struct selected_process process;

	coverage__want(coverage, pid, alert->type == ALERT_FIRST_HIT && alert->leader_exited);
	if (!narrow_since_ns)
		return;

	int64_t armed_ns = now_ns();
	bool lives = programs__look_up(coverage->programs, pid, &process);

	if (!possible_ns)
		possible_ns = lives ? (int64_t)process.init_done_ns : (int64_t)alert->time_ns;
	if (possible_ns)
		notes__add_gap(coverage->notes, pid, MAX(possible_ns, narrow_since_ns), armed_ns,
		               "the process could make calls before its own probes were in place");
}

static void on_leader_exit(struct coverage *coverage, const struct alert *alert)
{
	bool was_narrow = coverage->narrow_since_ns;

	if (!g_hash_table_contains(coverage->wanted, KEY(alert->pid)))
		return;
	coverage__want(coverage, (pid_t)alert->pid, true);
	if (was_narrow)
		notes__add_gap(coverage->notes, (pid_t)alert->pid, (int64_t)alert->time_ns,
		               now_ns(),
		               "the main thread exited, which blinds the probes of one process");
}

static void forget(struct coverage *coverage, const struct alert *alert)
{
	struct wanted *wanted = g_hash_table_lookup(coverage->wanted, KEY(alert->pid));

	/* Links last through an exec, unless another thread has taken the leader's place. */
	if (!wanted || (alert->type == ALERT_EXEC && !wanted->leader_exited))
		return;
	disarm(coverage, wanted->arming);
	disarm(coverage, wanted->private);
	g_hash_table_remove(coverage->wanted, KEY(alert->pid));
	narrow_if_possible(coverage);
}

void coverage__on_alert(struct coverage *coverage, const struct alert *alert)
{
	if (alert->type == ALERT_FIRST_HIT || alert->type == ALERT_FORK)
		on_first_hit(coverage, alert);
	else if (alert->type == ALERT_NEIGHBOUR)
		coverage__note_neighbour(coverage);
	else if (alert->type == ALERT_LEADER_EXIT)
		on_leader_exit(coverage, alert);
	else
		forget(coverage, alert);
}

void coverage__tidy(struct coverage *coverage)
{
	int64_t now = now_ns();

	for (struct arming *old; (old = g_queue_peek_head(&coverage->retired));) {
		if (old->links->len && now - old->retired_ns < OVERLAP_MS * NS_PER_MS)
			return;
		if (!old->pid && !coverage->wide)
			coverage->narrow_since_ns = now;
		disarm(coverage, g_queue_pop_head(&coverage->retired));
	}
}

void coverage__stay_wide(struct coverage *coverage, int64_t since_ns)
{
	bool was_narrow = coverage->narrow_since_ns;

	coverage->lost_alerts = true;
	widen(coverage, obstacle_to_narrowing(coverage));
	if (was_narrow)
		notes__add_gap(coverage->notes, 0, since_ns, now_ns(),
		               "processes came faster than they could be armed");
}

bool coverage__is_narrow(const struct coverage *coverage)
{
	return coverage->narrow_since_ns;
}

static bool attach_driver(void *coverage, struct driver *driver, GError **error)
{
	coverage__tidy(coverage);
	return coverage__add_sets(coverage, driver->shared, driver->hot, error);
}

static void note_user(void *coverage, pid_t pid, bool leader_exited)
{
	coverage__want(coverage, pid, leader_exited);
}

static void note_neighbour(void *coverage)
{
	coverage__note_neighbour(coverage);
}

struct prober coverage__prober(struct coverage *coverage)
{
	return (struct prober){ coverage, attach_driver, NULL, note_user, note_neighbour };
}
