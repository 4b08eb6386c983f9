#include "user/commands/record_options.h"

#include "user/base/procfs.h"
#include "user/base/text.h"
#include "user/capture/cgroup.h"
#include "user/capture/cgroup_search.h"
#include "user/commands/command.h"
#include "user/commands/record_interests.h"

#define DEFAULT_MAX_SIZE "10G"
#define DEFAULT_RING "30s"
#define DEFAULT_RING_SIZE "256M"

enum {
	MIN_MAX_BYTES = 1 << 20,
	MIN_RING_MS = 100,
};

/* As they were typed. */
struct typed_options {
	GStrv pids;
	gboolean all, light, profiler_calls;
	char *owners[CGROUP_OWNERS];
	char *cgroup, *duration, *delay, *kernel, *max_size, *ring, *ring_size, *stall;
	struct typed_interests interests;
};

static void typed_options__clear(struct typed_options *typed)
{
	g_strfreev(typed->pids);
	g_free(typed->cgroup);
	for (int owner = 0; owner < CGROUP_OWNERS; owner++)
		g_free(typed->owners[owner]);
	g_free(typed->duration);
	g_free(typed->delay);
	g_free(typed->kernel);
	g_free(typed->max_size);
	g_free(typed->ring);
	g_free(typed->ring_size);
	g_free(typed->stall);
	typed_interests__clear(&typed->interests);
}

bool record_options__check_pids(GArray *pids, GError **error)
{
	FOR_EACH_ITEM(pid_t, pid, pids) {
		int64_t process = procfs__status_number(*pid, "Tgid");
		g_autofree char *state = procfs__status(*pid, "State");

		if (process == NONE || !state)
			return fail(error,
			            "there is no process %d: find the job's PID with nvidia-smi or "
			            "pgrep",
			            *pid);
		if (*state == 'Z' && procfs__status_number(*pid, "Threads") <= 1)
			return fail(error,
			            "process %d has already exited: give -p one that is running",
			            *pid);
		*pid = (pid_t)process;
	}
	return true;
}

static bool choose_target(struct record_options *options, const struct typed_options *typed,
                          GError **error)
{
	struct selection *selection = &options->capture.selection;
	int ways = !!typed->pids + !!typed->all + !!typed->cgroup + !!*options->command;

	for (int owner = 0; owner < CGROUP_OWNERS; owner++)
		ways += !!typed->owners[owner];
	if (typed->pids && *options->command && g_ascii_isdigit(**options->command))
		return fail(error, "separate PIDs with commas, as in -p $(pgrep -d, python)");
	if (ways != 1)
		return fail(error, "%s: -p PID, -a, --cgroup PATH or -- CMD",
		            ways ? "record takes just one of" : "say what to record");
	for (int owner = 0; owner < CGROUP_OWNERS; owner++) {
		if (typed->owners[owner]) {
			g_autofree char *path =
				cgroup_search__find(owner, typed->owners[owner], error);

			return path && cgroup__select(path, selection, error);
		}
	}
	if (typed->cgroup)
		return cgroup__select(typed->cgroup, selection, error);
	selection->kind = typed->all ? SELECT_ALL : SELECT_TREES;
	if (!typed->pids) {
		selection->pids = ARRAY_OF(pid_t);
		return true;
	}
	return option__pids(typed->pids, &selection->pids, error) &&
	       record_options__check_pids(selection->pids, error);
}

static bool read_size(const char *option, const char *text, int64_t *bytes, GError **error)
{
	if (text__parse_size(text, bytes, error))
		return *bytes >= MIN_MAX_BYTES || fail(error, "%s must be at least 1M", option);
	g_prefix_error(error, "%s: ", option);
	return false;
}

static bool read_limits(struct record_options *options, const struct typed_options *typed,
                        GError **error)
{
	if (!option__duration("-d", typed->duration, &options->duration_ns, error) ||
	    !option__duration("--delay", typed->delay, &options->delay_ns, error))
		return false;
	if (typed->duration && !options->duration_ns)
		return fail(error, "-d must be more than 0; leave it out to record until Ctrl-C");
	return read_size("--max-size", typed->max_size ?: DEFAULT_MAX_SIZE, &options->max_bytes,
	                 error);
}

static bool read_ring(struct record_options *options, const struct typed_options *typed,
                      GError **error)
{
	if (!typed->ring && !typed->stall)
		return !typed->ring_size || fail(error, "--ring-size needs --ring");
	options->model.has_triggers = true;
	if (!option__duration("--ring", typed->ring ?: DEFAULT_RING, &options->ring_ns, error) ||
	    !option__duration("--stall", typed->stall, &options->model.stall_ns, error))
		return false;
	if (options->ring_ns < MIN_RING_MS * NS_PER_MS ||
	    (typed->stall && options->model.stall_ns < MIN_RING_MS * NS_PER_MS))
		return fail(error, "--ring and --stall must be at least %dms", MIN_RING_MS);
	return read_size("--ring-size", typed->ring_size ?: DEFAULT_RING_SIZE, &options->ring_bytes,
	                 error);
}

static bool read_kernel_filter(struct record_options *options, const char *pattern, GError **error)
{
	g_autoptr(GError) failure = NULL;

	if (pattern)
		options->model.kernel_filter = g_regex_new(pattern, G_REGEX_RAW, 0, &failure);
	return !failure || fail(error, "--kernel: %s", failure->message);
}

bool record_options__parse(struct record_options *options, char **arguments, GError **error)
{
	__attribute__((cleanup(typed_options__clear))) struct typed_options typed = { 0 };
	/* clang-format off */
	const GOptionEntry entries[] = {
		{ "pid", 'p', 0, OPTION_LIST, &typed.pids,
		  "Running processes, with their descendants", "PID[,PID]" },
		{ "all", 'a', 0, G_OPTION_ARG_NONE, &typed.all, "Every process that uses CUDA" },
		{ "cgroup", 0, 0, OPTION_TEXT, &typed.cgroup, "Every process in this cgroup", "PATH" },
		{ "container", 0, 0, OPTION_TEXT, &typed.owners[OWNER_CONTAINER],
		  "Every process in this container", "ID" },
		{ "pod", 0, 0, OPTION_TEXT, &typed.owners[OWNER_POD],
		  "Every process in this Kubernetes pod", "NAME|UID" },
		{ "job", 0, 0, OPTION_TEXT, &typed.owners[OWNER_JOB],
		  "Every process of this Slurm job on this node", "ID" },
		{ "output", 'o', 0, OPTION_TEXT, &options->output,
		  "The trace (default traceN.db); %h is the host", "FILE" },
		{ "force", 0, 0, G_OPTION_ARG_NONE, &options->force, "Replace FILE if it exists" },
		{ "duration", 'd', 0, OPTION_TEXT, &typed.duration,
		  "Stop after TIME, such as 500ms, 10s or 2m", "TIME" },
		{ "max-size", 0, 0, OPTION_TEXT, &typed.max_size,
		  "Stop when the trace reaches SIZE (default " DEFAULT_MAX_SIZE ")", "SIZE" },
		{ "ring", 0, 0, OPTION_TEXT, &typed.ring,
		  "Keep the last TIME in memory; write it on SIGUSR2 or a failure", "TIME" },
		{ "stall", 0, 0, OPTION_TEXT, &typed.stall,
		  "Also write it when a job hangs for TIME (default ring: " DEFAULT_RING ")", "TIME" },
		{ "ring-size", 0, 0, OPTION_TEXT, &typed.ring_size,
		  "The most memory for the ring (default " DEFAULT_RING_SIZE ")", "SIZE" },
		{ "delay", 0, 0, OPTION_TEXT, &typed.delay, "Stay paused for the first TIME", "TIME" },
		{ "paused", 0, 0, G_OPTION_ARG_NONE, &options->paused,
		  "Start paused; SIGUSR1 resumes and pauses" },
		{ "profiler-api", 0, 0, G_OPTION_ARG_NONE, &typed.profiler_calls,
		  "Record only from cuProfilerStart to cuProfilerStop" },
		{ "kernel", 0, 0, OPTION_TEXT, &typed.kernel,
		  "Keep only launches that match, or have no name", "REGEX" },
		{ "trace", 't', 0, OPTION_LIST, &typed.interests.kinds,
		  "Of cuda,sched,nvtx,nccl,osrt (default: all but osrt)", "LIST" },
		{ "osrt-threshold", 0, 0, OPTION_TEXT, &typed.interests.osrt_threshold,
		  "The shortest system call to keep (default " DEFAULT_OSRT_THRESHOLD ")", "TIME" },
		{ "sample", 0, 0, OPTION_TEXT, &typed.interests.sample,
		  "CPU samples a second (default " DEFAULT_SAMPLE_HZ ")", "HZ|none" },
		{ "sample-all", 0, 0, G_OPTION_ARG_NONE, &typed.interests.samples_all,
		  "Sample every process on the machine" },
		{ "probe", 0, 0, OPTION_LIST, &typed.interests.probes,
		  "Time another function too", "LIB:SYMBOL" },
		{ "gpu-times", 0, 0, G_OPTION_ARG_NONE, &typed.interests.gpu_times,
		  "Time work on the GPU, with CUPTI loaded into the job" },
		{ "nvtx-shim", 0, 0, G_OPTION_ARG_NONE, &typed.interests.nvtx_shim,
		  "See header-only NVTX, with a small library loaded into the job" },
		{ "light", 0, 0, G_OPTION_ARG_NONE, &typed.light,
		  "Halve the cost: do not time asynchronous calls" },
		{ "libcuda", 0, 0, OPTION_LIST, &options->driver_files,
		  "A driver to probe before it is loaded", "PATH" },
		{ 0 },
	};
	/* clang-format on */

	options->command = command__parse(&record_command, entries, arguments, true, error);
	options->capture.driver_files = options->driver_files;
	options->capture.light = typed.light;
	options->model.follows_profiler_calls = typed.profiler_calls;
	if (!options->command ||
	    !typed_interests__read(&typed.interests, &options->capture.interests, error))
		return false;
	options->model.expects_calls = options->capture.interests.cuda;
	options->model.expects_gpu_times = options->capture.interests.gpu_times;
	return choose_target(options, &typed, error) && read_limits(options, &typed, error) &&
	       read_ring(options, &typed, error) &&
	       read_kernel_filter(options, typed.kernel, error);
}

void record_options__clear(struct record_options *options)
{
	g_clear_pointer(&options->capture.selection.pids, g_array_unref);
	g_clear_pointer(&options->capture.interests.probes, g_array_unref);
	g_clear_pointer(&options->model.kernel_filter, g_regex_unref);
	g_strfreev(options->command);
	g_strfreev(options->driver_files);
	g_free(options->output);
}
