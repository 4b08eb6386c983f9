#include "user/capture/capture.h"

#include "user/capture/driver_search.h"

#include <poll.h>

enum {
	READ_INTERVAL_MS = 25,
	RECORDS_PER_PASS = 16384, /* so that a flood does not keep alerts waiting */
	RESCAN_INTERVAL_MS = 1000,
	PROGRAM_RUN_MS = 5, /* ample for a program that has begun to end */
};

struct capture {
	struct programs *programs;
	struct coverage *coverage;
	struct drivers *drivers;
	struct mmap_watch *mmap_watch;
	struct ring_buffer *records;
	struct ring_buffer *alerts;
	GArray *notes;
	struct model *model;
	int pass_budget;
	uint64_t known_lost_alerts;
	int64_t alerts_read_ns;
	int64_t mappings_read_ns;
};

static int on_record(void *context, void *record, size_t size)
{
	struct capture *capture = context;

	model__take(capture->model, record, size);
	return --capture->pass_budget ? 0 : -EAGAIN;
}

static int on_alert(void *context, void *record, size_t size)
{
	struct capture *capture = context;
	const struct alert *alert = record;
	pid_t pid = (pid_t)alert->pid;

	coverage__on_alert(capture->coverage, alert);
	if (alert->type == ALERT_EXEC)
		drivers__add_candidates(capture->drivers, pid, driver_search__for_process(pid));
	return --capture->pass_budget ? 0 : -EAGAIN;
}

static void on_mapping(void *context, const struct mapped_file *file)
{
	struct capture *capture = context;

	drivers__on_mapping(capture->drivers, file, capture->mappings_read_ns);
}

static void watch_mappings(struct capture *capture)
{
	g_autoptr(GError) error = NULL;

	capture->mappings_read_ns = now_ns();
	capture->mmap_watch = mmap_watch__new(on_mapping, capture, &error);
	if (error)
		notes__add(capture->notes, (struct note){ NOTE_WARNING, "no_mmap_watch" },
		           "a libcuda in a new place is found only within a second: %s",
		           error->message);
}

static void look_ahead(struct capture *capture, const struct capture_options *options)
{
	if (options->selection.kind != SELECT_TREES || !options->selection.pids->len) {
		drivers__add_candidates(capture->drivers, getpid(),
		                        driver_search__for_process(getpid()));
		drivers__add_candidates(capture->drivers, getpid(),
		                        driver_search__for_command(getpid(), (char *[]){ "", NULL },
		                                                   options->environment));
		return;
	}
	FOR_EACH_ITEM(pid_t, pid, options->selection.pids) {
		drivers__add_candidates(capture->drivers, *pid,
		                        options->command
		                                ? driver_search__for_command(*pid, options->command,
		                                                             options->environment)
		                                : driver_search__for_process(*pid));
		coverage__want(capture->coverage, *pid, false);
	}
}

struct capture *capture__new(const struct capture_options *options, struct apis *apis,
                             GError **error)
{
	AUTO(capture) *capture = g_new0(struct capture, 1);

	capture->notes = notes__new();
	capture->programs = programs__load(&options->selection, error);
	if (!capture->programs)
		return NULL;

	struct gpbpf *skeleton = capture->programs->skeleton;

	capture->records =
		ring_buffer__new(bpf_map__fd(skeleton->maps.records), on_record, capture, NULL);
	capture->alerts =
		ring_buffer__new(bpf_map__fd(skeleton->maps.alerts), on_alert, capture, NULL);
	if (!capture->records || !capture->alerts) {
		fail_errno(error, "cannot map the BPF rings");
		return NULL;
	}
	capture->coverage = coverage__new(capture->programs, capture->notes);
	capture->drivers = drivers__new(capture->programs, apis, capture->coverage, capture->notes,
	                                options->light);
	watch_mappings(capture);
	for (char *const *file = options->driver_files; file && *file; file++)
		if (!drivers__add_file(capture->drivers, *file, error))
			return NULL;
	look_ahead(capture, options);
	return drivers__start(capture->drivers, error) ? g_steal_pointer(&capture) : NULL;
}

void capture__free(struct capture *capture)
{
	if (!capture)
		return;
	mmap_watch__free(capture->mmap_watch);
	coverage__free(capture->coverage);
	drivers__free(capture->drivers);
	ring_buffer__free(capture->records);
	ring_buffer__free(capture->alerts);
	programs__free(capture->programs);
	g_array_unref(capture->notes);
	g_free(capture);
}

static void deliver_note(struct model *model, const struct note *note)
{
	if (note->kind == NOTE_HAD_DRIVER || note->kind == NOTE_LOADED_DRIVER)
		model__note_driver(model, note->pid, note->kind == NOTE_HAD_DRIVER);
	else if (note->kind == NOTE_GAP)
		model__note_gap(model, note->pid, note->start_ns, note->end_ns, note->message);
	else
		model__diagnose(model,
		                (struct diagnosis){ note->kind == NOTE_WARNING ? SEVERITY_WARNING
		                                                               : SEVERITY_INFO,
		                                    note->code, note->pid, note->count,
		                                    note->start_ns, note->end_ns },
		                "%s", note->message);
}

/* True if the ring is now empty. */
static bool read_ring(struct capture *capture, struct ring_buffer *ring)
{
	capture->pass_budget = RECORDS_PER_PASS;
	return ring_buffer__consume(ring) >= 0;
}

static bool read_records(struct capture *capture)
{
	if (!read_ring(capture, capture->records))
		return false;
	FOR_EACH_ITEM(struct note, note, capture->notes)
		deliver_note(capture->model, note);
	g_array_set_size(capture->notes, 0);
	return true;
}

static void read_alerts(struct capture *capture)
{
	int64_t now = now_ns();
	uint64_t lost = capture->programs->skeleton->bss->lost_alerts;

	if (lost != capture->known_lost_alerts)
		coverage__stay_wide(capture->coverage, capture->alerts_read_ns);
	capture->known_lost_alerts = lost;
	if (read_ring(capture, capture->alerts))
		capture->alerts_read_ns = now;
	coverage__tidy(capture->coverage);
}

static void read_mappings(struct capture *capture)
{
	int64_t now = now_ns();

	if (capture->mmap_watch)
		mmap_watch__consume(capture->mmap_watch);
	else if (now - capture->mappings_read_ns >= RESCAN_INTERVAL_MS * NS_PER_MS)
		on_mapping(capture, NULL);
	else
		return;
	capture->mappings_read_ns = now;
}

void capture__start(struct capture *capture, struct model *model)
{
	capture->model = model;
	while (!read_records(capture))
		;
	capture->alerts_read_ns = now_ns();
	model__start(model, capture->alerts_read_ns);
	capture->programs->skeleton->bss->recording = true;
}

void capture__work(struct capture *capture, int fd, bool take_records)
{
	struct pollfd sources[] = {
		{ fd, POLLIN },
		{ ring_buffer__epoll_fd(capture->alerts), POLLIN },
		{ capture->mmap_watch ? mmap_watch__fd(capture->mmap_watch) : -1, POLLIN },
	};
	bool has_backlog = take_records && !capture->pass_budget;

	poll(sources, G_N_ELEMENTS(sources), has_backlog ? 0 : READ_INTERVAL_MS);
	read_alerts(capture);
	read_mappings(capture);
	if (take_records)
		read_records(capture);
}

static void report_remaining_losses(struct capture *capture)
{
	const struct gpbpf__bss *counts = capture->programs->skeleton->bss;

	model__note_lost_total(capture->model, (int64_t)counts->lost_calls);
	if (counts->lost_results)
		model__diagnose(
			capture->model,
			(struct diagnosis){ SEVERITY_WARNING, "lost_results",
		                            .count = (int64_t)counts->lost_results },
			"%llu calls failed but are recorded as successes: the ring was full",
			counts->lost_results);
	if (counts->lost_process_records)
		model__diagnose(
			capture->model,
			(struct diagnosis){ SEVERITY_WARNING, "lost_records",
		                            .count = (int64_t)counts->lost_process_records },
			"%llu forks, execs or exits are missing: the ring was full",
			counts->lost_process_records);
	if (counts->refused_processes)
		model__diagnose(capture->model,
		                (struct diagnosis){ SEVERITY_WARNING, "too_many_processes" },
		                "some processes were not traced: the limit is %d at a time",
		                MAX_PROCESSES);
}

void capture__stop(struct capture *capture)
{
	capture->programs->skeleton->bss->recording = false;

	int64_t end_ns = now_ns();

	g_usleep(PROGRAM_RUN_MS * 1000UL);
	read_alerts(capture);
	read_mappings(capture);
	/* The first pass makes room for what the threads still hold. */
	for (int pass = 0; pass < 2; pass++) {
		if (pass)
			programs__settle_threads(capture->programs);
		while (!read_records(capture))
			model__flush(capture->model);
	}
	report_remaining_losses(capture);
	model__stop(capture->model, end_ns, coverage__is_narrow(capture->coverage));
}

int64_t capture__lost_calls(const struct capture *capture)
{
	return (int64_t)capture->programs->skeleton->bss->lost_calls;
}

const struct drivers *capture__drivers(const struct capture *capture)
{
	return capture->drivers;
}

const struct programs *capture__programs(const struct capture *capture)
{
	return capture->programs;
}

const GArray *capture__notes(const struct capture *capture)
{
	return capture->notes;
}
