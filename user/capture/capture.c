#include "user/capture/capture.h"

#include "user/capture/coverage.h"
#include "user/capture/host.h"
#include "user/capture/library_search.h"
#include "user/capture/losses.h"
#include "user/capture/requirements.h"

#include <poll.h>

enum {
	READ_INTERVAL_MS = 25,
	RECORDS_PER_PASS = 16384, /* so that a flood does not keep alerts waiting */
	RESCAN_INTERVAL_MS = 1000,
	PROGRAM_RUN_MS = 5, /* ample for a program that has begun to end */
	HURRIED_INTERVAL_MS = 2,
	INSPECTION_WAIT_MS = 300,
	URGENT_INSPECTION_WAIT_MS = 3000,
	SNAPSHOT_WAIT_MS = 250,
	LAST_GPU_TIMES_WAIT_MS = 250,
	UNWINDING_WAIT_MS = 3000,
};

struct capture {
	const struct capture_options *options;
	struct programs *programs;
	struct host *host;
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
	struct losses losses;
};

static int on_alert(void *context, void *record, size_t size)
{
	struct capture *capture = context;
	const struct alert *alert = record;
	pid_t pid = (pid_t)alert->pid;

	coverage__on_alert(capture->coverage, alert);
	if (alert->type == ALERT_EXEC && capture->options->interests.cuda)
		drivers__add_candidates(capture->drivers, pid,
		                        library_search__for_process(pid, DRIVER_FILE));
	return --capture->pass_budget ? 0 : -EAGAIN;
}

static void on_mapping(void *context, const struct mapped_file *file)
{
	struct capture *capture = context;

	host__note_file(capture->host, file);
	if (capture->options->interests.cuda)
		drivers__on_mapping(capture->drivers, file, capture->mappings_read_ns);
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

static int on_record(void *context, void *record, size_t size)
{
	struct capture *capture = context;
	const struct record_header *header = record;

	if (host__needs_mappings(capture->host, record, size))
		read_mappings(capture);
	host__take(capture->host, capture->model, record, size);
	/* The function that `--probe` names can be in a process that never uses CUDA. */
	if (header->type == RECORD_PROCESS_FOUND &&
	    interests__has_probes(&capture->options->interests))
		coverage__want(capture->coverage, (pid_t)header->pid, false);
	return --capture->pass_budget ? 0 : -EAGAIN;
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

/* The processes that the user has named, or else gpbpf, whose libraries others may share. */
static GArray *likely_loaders(const struct capture_options *options)
{
	if (options->selection.kind == SELECT_TREES && options->selection.pids->len)
		return g_array_ref(options->selection.pids);
	return g_array_append_vals(ARRAY_OF(pid_t), &(pid_t){ getpid() }, 1);
}

static bool probe_drivers(struct capture *capture, GError **error)
{
	const struct capture_options *options = capture->options;
	g_autoptr(GArray) loaders = likely_loaders(options);

	for (char *const *file = options->driver_files; file && *file; file++)
		if (!drivers__add_file(capture->drivers, *file, error))
			return false;
	FOR_EACH_ITEM(pid_t, pid, loaders) {
		if (!options->command)
			drivers__add_candidates(capture->drivers, *pid,
			                        library_search__for_process(*pid, DRIVER_FILE));
		if (options->command || *pid == getpid())
			drivers__add_candidates(capture->drivers, *pid,
			                        library_search__for_command(
							*pid, DRIVER_FILE,
							options->command ?: (char *[]){ "", NULL },
							options->environment));
	}

	bool started = drivers__start(capture->drivers, error);

	coverage__tidy(capture->coverage);
	return started;
}

static bool probe_ahead(struct capture *capture, GError **error)
{
	const struct capture_options *options = capture->options;
	g_autoptr(GArray) loaders = likely_loaders(options);

	FOR_EACH_ITEM(pid_t, pid, loaders)
		if (*pid != getpid())
			coverage__want(capture->coverage, *pid, false);
	return (!options->interests.cuda || probe_drivers(capture, error)) &&
	       libraries__look_ahead(host__libraries(capture->host),
	                             g_array_index(loaders, pid_t, 0), options->command,
	                             options->environment, error);
}

struct capture *capture__new(const struct capture_options *options, struct apis *apis,
                             GError **error)
{
	AUTO(capture) *capture = g_new0(struct capture, 1);

	capture->notes = notes__new();
	capture->options = options;
	capture->programs = programs__load(&options->selection, &options->interests, error);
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
	capture->drivers =
		drivers__new(capture->programs, apis, coverage__prober(capture->coverage),
	                     capture->notes, options->light ? DETAIL_LIGHT : DETAIL_FULL);
	capture->host = host__new(capture->programs, apis, capture->coverage, capture->notes,
	                          &options->interests, error);
	if (!capture->host)
		return NULL;
	requirements__warn(capture->notes);
	watch_mappings(capture);
	return probe_ahead(capture, error) ? g_steal_pointer(&capture) : NULL;
}

void capture__free(struct capture *capture)
{
	if (!capture)
		return;
	mmap_watch__free(capture->mmap_watch);
	coverage__free(capture->coverage);
	drivers__free(capture->drivers);
	host__free(capture->host);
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
	int64_t known_ns = capture->mmap_watch ? capture->mappings_read_ns : now_ns();

	if (!read_ring(capture, capture->records))
		return false;
	host__settle(capture->host, capture->model, known_ns);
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

static void work(struct capture *capture, int fd, bool take_records, int wait_ms)
{
	struct pollfd sources[] = {
		{ fd, POLLIN },
		{ ring_buffer__epoll_fd(capture->alerts), POLLIN },
		{ capture->mmap_watch ? mmap_watch__fd(capture->mmap_watch) : -1, POLLIN },
		{ take_records ? host__fd(capture->host) : -1, POLLIN },
	};
	bool has_backlog = take_records && !capture->pass_budget;

	poll(sources, G_N_ELEMENTS(sources), has_backlog ? 0 : wait_ms);
	read_alerts(capture);
	read_mappings(capture);
	if (take_records)
		read_records(capture);
}

void capture__work(struct capture *capture, int fd, bool take_records)
{
	work(capture, fd, take_records, READ_INTERVAL_MS);
}

static void work_for(struct capture *capture, int limit_ms, bool (*only_while)(const struct host *))
{
	int64_t deadline_ns = now_ns() + limit_ms * NS_PER_MS;

	do {
		work(capture, -1, true, HURRIED_INTERVAL_MS);
		if (capture->programs->skeleton->bss->recording)
			model__flush(capture->model);
	} while (now_ns() < deadline_ns && (!only_while || only_while(capture->host)));
}

static void take_snapshot(struct capture *capture, const char *moment)
{
	if (!model__counts(capture->model).processes)
		return;
	host__begin_snapshot(capture->host, capture->model, moment);
	work_for(capture, SNAPSHOT_WAIT_MS, host__takes_snapshot);
	host__end_snapshot(capture->host);
}

void capture__start(struct capture *capture, struct model *model)
{
	struct gpbpf__bss *kernel = capture->programs->skeleton->bss;

	capture->model = model;
	do
		read_mappings(capture);
	while (!read_records(capture));
	if (!capture->options->command) {
		work_for(capture, INSPECTION_WAIT_MS, host__reads_files);
		work_for(capture, URGENT_INSPECTION_WAIT_MS, host__reads_urgent_files);
	}
	capture->alerts_read_ns = now_ns();
	model__start(model, capture->alerts_read_ns);
	kernel->recording = true;
	kernel->is_lingering = capture->options->interests.gpu_times;
	host__start(capture->host);
	if (!capture->options->command)
		take_snapshot(capture, "start");
}

void capture__report_losses(struct capture *capture)
{
	losses__report(&capture->losses, capture->programs, capture->model);
}

static void read_all(struct capture *capture)
{
	read_alerts(capture);
	read_mappings(capture);
	while (!read_records(capture))
		model__flush(capture->model);
}

static GArray *list_open_calls(const struct capture *capture)
{
	return programs__list(capture->programs->skeleton->progs.list_open_calls,
	                      sizeof(struct call_record));
}

void capture__check_stalls(struct capture *capture)
{
	int64_t now = now_ns();
	g_autoptr(GArray) calls = list_open_calls(capture);

	/* Behind a backlog there may be launches that we do not know of. */
	if (read_records(capture))
		model__check_stalls(capture->model, calls, now);
}

int64_t capture__take_stock(struct capture *capture)
{
	take_snapshot(capture, "end");
	host__await_stacks(capture->host);
	work_for(capture, UNWINDING_WAIT_MS, host__owes_stacks);

	int64_t listed_ns = now_ns();
	g_autoptr(GArray) calls = list_open_calls(capture);
	g_autoptr(GArray) turns = programs__list(capture->programs->skeleton->progs.list_turns,
	                                         sizeof(struct turn_record));

	/* A flood never leaves the ring empty, but this many passes read all that it held. */
	for (size_t pass = 0;
	     pass <= RECORD_RING_BYTES / sizeof(struct record_header) / RECORDS_PER_PASS &&
	     !read_records(capture);
	     pass++)
		model__flush(capture->model);
	capture__report_losses(capture);
	model__write_unfinished(capture->model, calls, turns, capture__lost_calls(capture));
	return listed_ns;
}

void capture__stop(struct capture *capture)
{
	struct gpbpf__bss *kernel = capture->programs->skeleton->bss;

	take_snapshot(capture, "end");
	kernel->recording = false;

	int64_t end_ns = now_ns();

	kernel->stop_ns = end_ns;
	if (kernel->is_lingering && model__counts(capture->model).cuda_processes)
		work_for(capture, LAST_GPU_TIMES_WAIT_MS, NULL);
	kernel->is_lingering = false;
	g_usleep(PROGRAM_RUN_MS * 1000UL);
	/* This makes room for what the threads still hold. */
	read_all(capture);
	programs__visit_tasks(capture->programs->skeleton->progs.settle_threads);
	host__stop(capture->host);
	read_all(capture);
	host__finish(capture->host, capture->model);
	model__note_lost_total(capture->model, capture__lost_calls(capture));
	capture__report_losses(capture);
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
