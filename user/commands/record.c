#include "user/base/signals.h"
#include "user/base/text.h"
#include "user/capture/child.h"
#include "user/capture/nvml.h"
#include "user/capture/opt_in.h"
#include "user/commands/command.h"
#include "user/commands/flight.h"
#include "user/commands/record_options.h"
#include "user/reports/summary.h"
#include "user/store/output.h"

#include <poll.h>

enum {
	HOUSEKEEPING_MS = 250,
	GPU_READING_INTERVAL_MS = 100,
	/* For a launcher that exits just before its workers first call CUDA. */
	ORPHAN_GRACE_MS = 1500,
};

struct recording {
	struct record_options options;
	struct invoker *invoker;
	struct output *output; /* or else a flight */
	struct flight *flight;
	struct child *child;
	struct apis *apis;
	struct capture *capture;
	struct writer *writer;
	struct model *model;
	struct nvml *nvml;
	guint written_gpus;
	int signals;

	bool should_stop;
	int64_t start_ns;
	int64_t resume_ns; /* 0 once the delay is over */
	int64_t orphaned_ns;
	int64_t housekeeping_ns;
	int64_t calls_at_housekeeping;
};

static void recording__clear(struct recording *recording)
{
	nvml__free(recording->nvml);
	capture__free(recording->capture);
	model__free(recording->model);
	writer__free(recording->writer);
	flight__free(recording->flight);
	apis__free(recording->apis);
	child__free(recording->child);
	output__free(recording->output);
	invoker__free(recording->invoker);
	record_options__clear(&recording->options);
	close_fd(&recording->signals);
}

static void set_paused(struct recording *recording, bool paused)
{
	recording->resume_ns = 0;
	model__set_paused(recording->model, paused, now_ns());
	say("%s", paused ? "paused" : "resumed");
}

static void handle_signals(struct recording *recording)
{
	struct child *child = recording->child;

	for (int number; (number = signals__next(recording->signals));) {
		bool toggles = number == SIGUSR1 && (!child || recording->options.paused);
		bool is_passed_on = number == SIGTERM || number == SIGUSR1 || number == SIGUSR2;

		if (number == SIGUSR2 && recording->flight)
			flight__ask(recording->flight, "SIGUSR2");
		else if (toggles && !recording->should_stop)
			set_paused(recording, !model__is_paused(recording->model));
		else if (!toggles && is_passed_on && child && !child__has_ended(child))
			kill(child->pid, number);
		recording->should_stop |=
			number != SIGUSR1 && number != SIGUSR2 && number != SIGCHLD;
	}
}

static bool prepare_opt_ins(struct recording *recording, GError **error)
{
	const struct capture_options *options = &recording->options.capture;

	if (*recording->options.command)
		return opt_in__add_to(&options->interests, &recording->invoker->environment, error);
	if (options->selection.kind == SELECT_TREES)
		FOR_EACH_ITEM(pid_t, pid, options->selection.pids)
			if (!opt_in__check(&options->interests, *pid, error))
				return false;
	return true;
}

static bool prepare(struct recording *recording, GError **error)
{
	struct record_options *options = &recording->options;

	recording->invoker = invoker__new();
	if (!prepare_opt_ins(recording, error))
		return false;
	options->capture.environment = recording->invoker->environment;
	if (*options->command) {
		recording->child = child__fork(recording->invoker, options->command,
		                               options->capture.environment, error);
		if (!recording->child)
			return false;
		g_array_append_val(options->capture.selection.pids, recording->child->pid);
		options->capture.command = options->command;
	}

	recording->signals = signals__take_over(
		(const int[]){ SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGCHLD, 0 });
	if (options->ring_ns)
		recording->flight = flight__new(options, recording->invoker, error);
	else
		recording->output =
			output__reserve(recording->invoker, options->output, options->force, error);
	if (!recording->flight && !recording->output)
		return false;
	recording->apis = apis__new();
	recording->capture = capture__new(&options->capture, recording->apis, error);
	return recording->capture;
}

static void start_writing(const struct recording *recording)
{
	const struct record_options *options = &recording->options;
	bool is_paused = model__is_paused(recording->model);

	writer__start(recording->writer, recording->invoker, output__path(recording->output),
	              options->max_bytes);
	say("recording to %s%s%s", output__name(recording->output),
	    is_paused ? ", paused for now" : "",
	    recording->child || options->duration_ns ? "" : "; Ctrl-C stops");
}

static bool start(struct recording *recording, GError **error)
{
	struct record_options *options = &recording->options;

	recording->writer = writer__new();
	recording->model = model__new(recording->writer, recording->apis, options->model);
	writer__set_text(recording->writer, "gpbpf_version", GPBPF_VERSION);
	writer__set_number(recording->writer, "light", options->capture.light);
	writer__set_number(recording->writer, "sample_hz", options->capture.interests.sample_hz);
	model__set_paused(recording->model,
	                  options->paused || options->delay_ns ||
	                          options->model.follows_profiler_calls,
	                  now_ns());
	capture__start(recording->capture, recording->model);
	if ((recording->child && !child__release(recording->child, error)) ||
	    (recording->output && !output__commit(recording->output, error)))
		return false;
	recording->nvml = nvml__start(GPU_READING_INTERVAL_MS);
	recording->start_ns = recording->housekeeping_ns = now_ns();
	recording->resume_ns = options->delay_ns ? recording->start_ns + options->delay_ns : 0;
	if (recording->flight)
		flight__start(recording->flight, recording->capture, recording->model,
		              recording->writer);
	else
		start_writing(recording);
	return true;
}

static void write_gpu_readings(struct recording *recording)
{
	struct nvml_news news = nvml__take(recording->nvml);

	while (recording->written_gpus < news.gpus->len) {
		const struct gpu *gpu =
			&g_array_index(news.gpus, struct gpu, recording->written_gpus++);

		writer__add(recording->writer, TABLE_GPU,
		            &(struct gpu_row){ recording->written_gpus, gpu->uuid, gpu->name,
		                               gpu->memory_bytes, gpu->capability });
	}
	FOR_EACH_ITEM(struct gpu_reading_row, reading, news.readings)
		writer__add(recording->writer, TABLE_GPU_READING, reading);
	if (news.users->len)
		model__note_gpu_users(recording->model, news.users);
	nvml_news__clear(&news);
}

static void keep_house(struct recording *recording, int64_t now)
{
	int64_t calls = model__counts(recording->model).calls;
	int64_t new_calls = MAX(calls - recording->calls_at_housekeeping, 0);
	int64_t seconds = (now - recording->start_ns) / NS_PER_S;
	g_autofree char *total = text__count(calls);
	g_autofree char *rate =
		text__count(new_calls * NS_PER_S / (now - recording->housekeeping_ns));
	g_autofree char *lost = text__count(capture__lost_calls(recording->capture));
	g_autofree char *line = g_strdup_printf(
		"%" PRId64 ":%02" PRId64 "  %s calls  %s/s  %s lost%s", seconds / 60, seconds % 60,
		total, rate, lost, model__is_paused(recording->model) ? "  paused" : "");

	show_progress(line);
	write_gpu_readings(recording);
	writer__set_number(recording->writer, "written_until_ns", now);
	recording->housekeeping_ns = now;
	recording->calls_at_housekeeping = calls;
}

static bool targets_have_ended(struct recording *recording, int64_t now)
{
	struct model_counts counts = model__counts(recording->model);

	if (recording->options.capture.selection.kind != SELECT_TREES)
		return false;
	if (!counts.processes)
		return true;
	if (!recording->child || !child__has_ended(recording->child))
		return false;
	if (!recording->orphaned_ns || counts.cuda_processes)
		recording->orphaned_ns = now;
	return now - recording->orphaned_ns > ORPHAN_GRACE_MS * NS_PER_MS;
}

static bool is_out_of_room(struct recording *recording)
{
	enum writer_state state = writer__state(recording->writer);

	if (state == WRITER_AT_MAX_SIZE)
		model__diagnose(recording->model,
		                (struct diagnosis){ SEVERITY_WARNING, "max_size" },
		                "recording stopped because the trace reached %s",
		                recording->flight ? "--ring-size" : "--max-size");
	else if (state == WRITER_DISK_NEARLY_FULL)
		model__diagnose(recording->model,
		                (struct diagnosis){ SEVERITY_WARNING, "disk_full" },
		                "recording stopped because the disk is nearly full");
	return state != WRITER_OK;
}

static void record_until_done(struct recording *recording)
{
	const struct record_options *options = &recording->options;

	while (!recording->should_stop) {
		capture__work(recording->capture, recording->signals,
		              !writer__is_behind(recording->writer));
		handle_signals(recording);

		int64_t now = now_ns();

		if (recording->resume_ns && now >= recording->resume_ns)
			set_paused(recording, false);
		if (now - recording->housekeeping_ns >= HOUSEKEEPING_MS * NS_PER_MS)
			keep_house(recording, now);
		model__flush(recording->model);
		recording->should_stop |=
			(options->duration_ns &&
		         now - recording->start_ns - options->delay_ns >= options->duration_ns) ||
			is_out_of_room(recording);
		if (recording->flight && recording->should_stop)
			flight__ask(recording->flight, "the recording was stopped");
		else if (recording->flight)
			recording->should_stop = !flight__work(recording->flight);
		recording->should_stop |= targets_have_ended(recording, now);
	}
	show_progress(NULL);
}

static bool finish(struct recording *recording, GError **error)
{
	write_gpu_readings(recording);
	if (recording->flight)
		return flight__finish(recording->flight, error) &&
		       writer__finish(recording->writer, error);
	capture__stop(recording->capture);
	if (!writer__finish(recording->writer, error))
		return false;
	invoker__enter(recording->invoker);

	bool summarised = summary__print(stderr, output__name(recording->output), error);

	invoker__leave(recording->invoker);
	return summarised;
}

static void wait_for_command(struct recording *recording)
{
	recording->should_stop = true;
	g_clear_pointer(&recording->nvml, nvml__free);
	g_clear_pointer(&recording->capture, capture__free);
	if (!child__has_ended(recording->child))
		say("the command runs on, untraced; waiting for it to end");
	while (!child__has_ended(recording->child)) {
		poll(&(struct pollfd){ recording->signals, POLLIN }, 1, -1);
		handle_signals(recording);
	}
}

static int run_record(char **arguments, GError **error)
{
	__attribute__((cleanup(recording__clear))) struct recording recording = { .signals = -1 };

	if (!record_options__parse(&recording.options, arguments, error))
		return EXIT_USAGE;
	if (!prepare(&recording, error))
		return EXIT_FAILURE;
	if (start(&recording, error)) {
		record_until_done(&recording);
		finish(&recording, error);
	}

	int status = *error ? EXIT_FAILURE : EXIT_SUCCESS;

	if (!recording.child)
		return status;
	if (*error)
		say("%s", (*error)->message);
	g_clear_error(error);
	wait_for_command(&recording);
	return recording.child->status ?: status;
}

const struct command record_command = {
	"record",
	"Trace CUDA programs into a file",
	"[OPTION...] (-p PID[,PID] | -a | --cgroup PATH | -- CMD...)",
	"  sudo gpbpf record -p 4242 -d 10s           ten seconds of a running job\n"
	"  sudo gpbpf record -- python train.py       a command, run as you\n"
	"  sudo gpbpf record -a --light -o %h.db      the whole machine, until Ctrl-C\n"
	"  sudo gpbpf record -p 4242 --stall 1m       write a trace only if it fails or hangs\n",
	run_record,
};
