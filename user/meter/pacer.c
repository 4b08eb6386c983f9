#include "user/meter/pacer.h"

#include "user/capture/library_search.h"
#include "user/capture/requirements.h"
#include "user/meter/calibration.h"

#include <math.h>
#include <poll.h>
#include <sys/eventfd.h>

enum {
	TICK_MS = 250,
	MAPPINGS_INTERVAL_MS = 20, /* else each program that starts on the machine would wake us */
	RESCAN_INTERVAL_MS = 500,
	RESTS_PER_SCAN = 500,
	UNDISTURBED_MS = 150, /* before a window closes, since a new driver takes a while */
	BURST_MS = 400,
	/* Attaching holds a process up, and what it does just afterwards is not typical of it. */
	SETTLING_US = 1000,
	MAX_WARNINGS = 64,
};

struct pacer {
	struct programs *programs;
	GArray *notes;
	struct closer *closer;
	struct arrangement *arrangement;
	struct drivers *drivers;
	struct accounts *accounts;
	struct mmap_watch *mmap_watch;
	struct ring_buffer *alerts;
	struct budget budget;
	struct plan plan;
	GThread *thread;
	int stop;
	bool is_stopping, has_news, is_alarmed, has_neighbour, has_stepped_sites;
	bool has_missed_mappings;
	int64_t next_reading_ns, scanned_ns, next_scan_ns;
	GHashTable *warned;
	GAsyncQueue *warnings;
	GMutex lock; /* over the status and the kernel side's window */
	struct pacer_status status;
};

static int on_alert(void *context, void *record, size_t size)
{
	struct pacer *pacer = context;
	enum alert_type type = ((const struct alert *)record)->type;

	pacer->is_alarmed |= type == ALERT_OVERSPENT;
	pacer->has_neighbour |= type == ALERT_NEIGHBOUR;
	pacer->has_news = true;
	return 0;
}

static void on_mapping(void *context, const struct mapped_file *file)
{
	struct pacer *pacer = context;

	if (file)
		drivers__on_mapping(pacer->drivers, file, 0);
	pacer->has_missed_mappings |= !file;
}

/* Through every mapping on the machine, so the more there are, the less often. */
static void rescan(struct pacer *pacer)
{
	int64_t start_ns = now_ns(), cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	drivers__on_mapping(pacer->drivers, NULL, pacer->scanned_ns);
	pacer->scanned_ns = start_ns;
	pacer->next_scan_ns =
		start_ns + MAX(RESCAN_INTERVAL_MS * NS_PER_MS,
	                       RESTS_PER_SCAN * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns));
	pacer->has_missed_mappings = !pacer->mmap_watch;
}

static bool attach_driver(void *context, struct driver *driver, GError **error)
{
	struct pacer *pacer = context;
	uint8_t sites[MAX_METERS] = { 0 };

	FOR_EACH_ITEM(struct metered_site, site, driver->metered) {
		int meter = site->api->tally.meter;

		sites[meter]++;
		pacer->budget.sites[meter] = MAX(pacer->budget.sites[meter], sites[meter]);
		pacer->budget.families[meter] = site->api->tally.family;
		pacer->budget.meters = MAX(pacer->budget.meters, meter + 1);
	}
	pacer->has_stepped_sites |= driver->fallbacks;
	pacer->has_news = true;
	return arrangement__add(pacer->arrangement, driver, error);
}

static void release_driver(void *context, struct driver *driver)
{
	arrangement__remove(((struct pacer *)context)->arrangement, driver);
}

static void note_user(void *context, pid_t pid, bool leader_exited)
{
}

static void note_neighbour(void *context)
{
	struct pacer *pacer = context;

	pacer->has_news |= !pacer->has_neighbour;
	pacer->has_neighbour = pacer->programs->skeleton->bss->neighbour_seen = true;
}

static void pass_on_notes(struct pacer *pacer)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pacer->lock);

	FOR_EACH_ITEM(struct note, note, pacer->notes) {
		pacer->status.gaps += note->kind == NOTE_GAP;
		if (note->kind == NOTE_WARNING && g_hash_table_size(pacer->warned) < MAX_WARNINGS &&
		    g_hash_table_add(pacer->warned, g_strdup(note->message)))
			g_async_queue_push(pacer->warnings, g_strdup(note->message));
	}
	g_array_set_size(pacer->notes, 0);
	pacer->status.drivers = drivers__all(pacer->drivers)->len;
}

static void wait_for_news(struct pacer *pacer, int64_t deadline_ns, bool of_mappings)
{
	int64_t now = now_ns();
	bool watches = of_mappings && pacer->mmap_watch && now >= pacer->next_reading_ns;
	struct pollfd sources[] = {
		{ pacer->stop, POLLIN },
		{ ring_buffer__epoll_fd(pacer->alerts), POLLIN },
		{ watches ? mmap_watch__fd(pacer->mmap_watch) : -1, POLLIN },
	};

	if (of_mappings && now < pacer->next_reading_ns)
		deadline_ns = MIN(deadline_ns, pacer->next_reading_ns);

	int64_t wait_ns = MAX(deadline_ns - now, 0);

	ppoll(sources, G_N_ELEMENTS(sources),
	      &(struct timespec){ wait_ns / NS_PER_S, wait_ns % NS_PER_S }, NULL);
	pacer->is_stopping = sources[0].revents;
	ring_buffer__consume(pacer->alerts);
	if (sources[2].revents) {
		mmap_watch__consume(pacer->mmap_watch);
		pacer->next_reading_ns = now_ns() + MAPPINGS_INTERVAL_MS * NS_PER_MS;
	}
}

/* Until the deadline, an alarm or, outside a window, other news. True if it reached the deadline.
 */
static bool wait_until(struct pacer *pacer, int64_t deadline_ns, bool is_in_window)
{
	while (!pacer->is_stopping && !pacer->is_alarmed && (is_in_window || !pacer->has_news)) {
		int64_t now = now_ns();
		bool may_look = !is_in_window || deadline_ns - now > UNDISTURBED_MS * NS_PER_MS;

		if (now >= deadline_ns)
			return true;
		if (may_look && pacer->has_missed_mappings && now >= pacer->next_scan_ns)
			rescan(pacer);
		else
			wait_for_news(pacer, deadline_ns, may_look);
	}
	return false;
}

static const struct audience *follow_new_plan(struct pacer *pacer, struct spell spell)
{
	struct gpbpf__bss *kernel = pacer->programs->skeleton->bss;
	const struct costs *costs = &pacer->status.costs;
	bool was_windowed = pacer->plan.windowed_families;

	pacer->has_news = pacer->is_alarmed = false;
	pacer->plan = accounts__update(pacer->accounts, &pacer->plan, spell);

	const struct audience *audience =
		accounts__audience(pacer->accounts, &pacer->plan, pacer->has_neighbour);

	arrangement__follow(pacer->arrangement, &pacer->plan, audience);
	accounts__publish(pacer->accounts, &pacer->plan);
	pacer->budget.trap_ns =
		(pacer->has_stepped_sites ? costs->stepped_trap_ns : costs->trap_ns) +
		costs->link_ns *
			(pacer->plan.most_private_links + MAX(audience->steady->len, 1) - 1);
	kernel->trap_price_ns = (uint64_t)(pacer->budget.trap_ns / pacer->budget.share);
	kernel->burst_ns = MAX(BURST_MS * NS_PER_MS, pacer->plan.period_ns) +
	                   TRAPS_PER_CHECK * kernel->trap_price_ns;
	pass_on_notes(pacer);

	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pacer->lock);

	if (!was_windowed || !pacer->plan.windowed_families)
		pacer->status.represented_ns = pacer->plan.windowed_families ? now_ns() : 0;
	return audience;
}

static int64_t represented_by(const struct window *window, int64_t until_ns)
{
	int64_t seen_ns = MIN(until_ns, (int64_t)window->close_ns) - (int64_t)window->open_ns;

	return MAX(seen_ns, 0) * window->weight / EXACT_WEIGHT;
}

/* The kernel side keeps to the window's end by itself, however late we come to close it. */
static void hold_window(struct pacer *pacer, const struct audience *audience, struct spell *spell)
{
	volatile struct window *window = &pacer->programs->skeleton->bss->window;

	arrangement__arm_window(pacer->arrangement, audience, (uint32_t)pacer->status.windows + 1);
	g_mutex_lock(&pacer->lock);

	int64_t open_ns = now_ns() + SETTLING_US * NS_PER_US;
	int64_t span_ns = MAX(pacer->plan.period_ns, open_ns - pacer->status.represented_ns);

	window->weight = (uint32_t)MIN(span_ns * EXACT_WEIGHT / pacer->plan.window_ns, UINT32_MAX);
	window->open_ns = open_ns;
	window->close_ns = open_ns + pacer->plan.window_ns;
	g_mutex_unlock(&pacer->lock);
	wait_until(pacer, (int64_t)window->close_ns, true);

	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pacer->lock);
	int64_t close_ns = CLAMP(now_ns(), open_ns + 1, (int64_t)window->close_ns);

	spell->window_ns = close_ns - open_ns;
	spell->represented_ns =
		MAX(represented_by((struct window *)window, close_ns), spell->window_ns);
	window->close_ns = 0;
	arrangement__disarm_window(pacer->arrangement);
	pacer->status.represented_ns += spell->represented_ns;
	pacer->status.windows++;
	pacer->status.window_sites += pacer->plan.windowed_sites;
}

static void *run(void *argument)
{
	struct pacer *pacer = argument;
	const struct audience *audience = follow_new_plan(pacer, (struct spell){ 0 });
	double place = g_random_double(); /* of the next window within its period */

	for (int64_t start_ns = now_ns(), cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	     !pacer->is_stopping;) {
		const struct plan *plan = &pacer->plan;
		int64_t open_ns = pacer->status.represented_ns +
		                  (int64_t)(place * (double)(plan->period_ns - plan->window_ns));
		struct spell spell = { 0 };

		if (!plan->windowed_families || open_ns > start_ns + 2 * TICK_MS * NS_PER_MS) {
			wait_until(pacer, start_ns + TICK_MS * NS_PER_MS, false);
		} else if (wait_until(pacer, open_ns, false) ||
		           (!pacer->is_alarmed && now_ns() >= open_ns)) {
			cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
			hold_window(pacer, audience, &spell);
			place = g_random_double();
		}

		spell.elapsed_ns = now_ns() - start_ns;
		start_ns += spell.elapsed_ns;
		audience = follow_new_plan(pacer, spell);
		/* Closing, in another thread, costs about as much again. */
		if (spell.window_ns)
			pacer->budget.own_ns_per_window +=
				(2 * (double)(clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns) -
			         pacer->budget.own_ns_per_window) /
				8;
	}
	return NULL;
}

static bool find_drivers(struct pacer *pacer, const struct pacer_options *options, GError **error)
{
	g_autoptr(GError) failure = NULL;

	requirements__warn(pacer->notes);
	pacer->scanned_ns = now_ns();
	pacer->mmap_watch = mmap_watch__new(on_mapping, pacer, &failure);
	pacer->has_missed_mappings = failure;
	if (failure)
		notes__add(pacer->notes, (struct note){ NOTE_WARNING, "no_mmap_watch" },
		           "a libcuda in a new place is found only by a scan now and then: %s",
		           failure->message);
	for (char *const *file = options->driver_files; file && *file; file++)
		if (!drivers__add_file(pacer->drivers, *file, error))
			return false;
	drivers__add_candidates(pacer->drivers, getpid(),
	                        library_search__for_process(getpid(), DRIVER_FILE));
	return drivers__start(pacer->drivers, error);
}

struct pacer *pacer__start(const struct pacer_options *options, struct apis *apis, GError **error)
{
	AUTO(pacer) *pacer = g_new(struct pacer, 1);
	const struct interests interests = { .cuda = true, .keeps_totals = true };
	const struct prober prober = { pacer, attach_driver, release_driver, note_user,
		                       note_neighbour };

	*pacer = (struct pacer){
		.programs = programs__load(&options->selection, &interests, error),
		.notes = notes__new(),
		.closer = closer__new(),
		.stop = eventfd(0, EFD_CLOEXEC),
		.warned = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.warnings = g_async_queue_new_full(g_free),
		.budget.share = options->budget,
		.status.budget = options->budget,
	};
	if (!pacer->programs || !calibration__measure(pacer->programs, apis, pacer->closer,
	                                              &pacer->status.costs, error))
		return NULL;
	pacer->budget.cycle_ns = pacer->status.costs.cycle_ns;
	pacer->alerts = ring_buffer__new(bpf_map__fd(pacer->programs->skeleton->maps.alerts),
	                                 on_alert, pacer, NULL);
	if (!pacer->alerts || pacer->stop < 0) {
		fail_errno(error, "cannot map the BPF rings");
		return NULL;
	}
	pacer->accounts = accounts__new(pacer->programs, &pacer->budget);
	pacer->arrangement = arrangement__new(pacer->programs, pacer->closer, pacer->notes);
	pacer->drivers = drivers__new(pacer->programs, apis, prober, pacer->notes, DETAIL_TOTALS);
	if (!find_drivers(pacer, options, error))
		return NULL;
	follow_new_plan(pacer, (struct spell){ 0 });
	pacer->thread = g_thread_new("gpbpf-pace", run, pacer);
	return g_steal_pointer(&pacer);
}

void pacer__free(struct pacer *pacer)
{
	if (!pacer)
		return;
	if (pacer->thread) {
		eventfd_write(pacer->stop, 1);
		g_thread_join(pacer->thread);
	}
	mmap_watch__free(pacer->mmap_watch);
	arrangement__free(pacer->arrangement);
	closer__free(pacer->closer);
	drivers__free(pacer->drivers);
	accounts__free(pacer->accounts);
	ring_buffer__free(pacer->alerts);
	programs__free(pacer->programs);
	g_array_unref(pacer->notes);
	g_hash_table_unref(pacer->warned);
	g_async_queue_unref(pacer->warnings);
	close_fd(&pacer->stop);
	g_free(pacer);
}

struct programs *pacer__programs(struct pacer *pacer)
{
	return pacer->programs;
}

struct accuracy pacer__accuracy(struct pacer *pacer, uint64_t process)
{
	return accounts__accuracy(pacer->accounts, process);
}

struct pacer_status pacer__status(struct pacer *pacer)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pacer->lock);
	struct pacer_status status = pacer->status;
	int64_t now = now_ns();

	status.represented_ns =
		status.represented_ns
			? status.represented_ns +
				  represented_by(&pacer->programs->skeleton->bss->window, now)
			: now;
	return status;
}

char *pacer__take_warning(struct pacer *pacer)
{
	return g_async_queue_try_pop(pacer->warnings);
}
