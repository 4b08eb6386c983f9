#include "user/live/metrics.h"

#include "user/base/text.h"
#include "user/symbols/demangle.h"

#include <math.h>

enum {
	MAX_EXPOSED_PROCESSES = 256,
	KERNELS_PER_PROCESS = 10,
	ERRORS_PER_PROCESS = 16,
	MAX_LABEL_COLUMNS = 128,
};

struct page {
	const struct census *census;
	GString *text;
	const char *name; /* of the metric that is being written */
	GString *labels;  /* that the next samples have */
};

static void begin_metric(struct page *page, const char *name, const char *type, const char *help)
{
	page->name = name;
	g_string_truncate(page->labels, 0);
	g_string_append_printf(page->text, "# HELP gpbpf_%s %s\n# TYPE gpbpf_%s %s\n", name, help,
	                       name, type);
}

/* Gives the length to which to truncate the labels to take it off again. */
static size_t add_label(struct page *page, const char *name, const char *value)
{
	size_t before = page->labels->len;

	if (!value || !*value)
		return before;

	g_autofree char *printable = text__printable(value);
	g_autofree char *fitted = text__fit(printable, MAX_LABEL_COLUMNS);

	g_string_append_printf(page->labels, "%s%s=\"", before ? "," : "", name);
	for (const char *at = fitted; *at; at++) {
		if (*at == '"' || *at == '\\')
			g_string_append_c(page->labels, '\\');
		g_string_append_c(page->labels, *at);
	}
	g_string_append_c(page->labels, '"');
	return before;
}

static size_t add_number_label(struct page *page, const char *name, int64_t number)
{
	char text[24];

	g_snprintf(text, sizeof(text), "%" PRId64, number);
	return add_label(page, name, number == NONE ? NULL : text);
}

/* An unknown value has no sample. */
static void put_part(struct page *page, const char *suffix, double value)
{
	if (!isnan(value))
		g_string_append_printf(page->text,
		                       page->labels->len ? "gpbpf_%s%s{%s} %.15g\n"
		                                         : "gpbpf_%s%s%s %.15g\n",
		                       page->name, suffix, page->labels->str, value);
}

static void put(struct page *page, double value)
{
	put_part(page, "", value);
}

static void put_with(struct page *page, const char *label, const char *text, double value)
{
	size_t before = add_label(page, label, text);

	put(page, value);
	g_string_truncate(page->labels, before);
}

static double scaled(int64_t value, double unit)
{
	return value == NONE ? NAN : (double)value / unit;
}

static double whole_calls(uint64_t weighted)
{
	return round((double)weighted / EXACT_WEIGHT);
}

static void put_info(struct page *page, const struct live_process *process)
{
	add_label(page, "user", process->user);
	add_label(page, "container_id", process->identity.container);
	add_label(page, "pod_name", process->pod);
	add_label(page, "job_id", process->identity.job);
	add_number_label(page, "rank", process->identity.rank);
	add_label(page, "gpus", process->gpus->str);
	put(page, 1);
}

static void put_calls(struct page *page, const struct live_process *process)
{
	for (int family = 0; family < FAMILIES; family++)
		put_with(page, "kind", family_names[family],
		         whole_calls(process->totals.calls[family]));
}

static void put_coverage(struct page *page, const struct live_process *process)
{
	for (int family = 0; family < FAMILIES; family++)
		put_with(page, "kind", family_names[family], process->accuracy.coverage[family]);
}

static void put_variance(struct page *page, const struct live_process *process)
{
	for (int family = 0; family < FAMILIES; family++)
		if (process->accuracy.ever_sampled >> family & 1)
			put_with(page, "kind", family_names[family],
			         round(process->accuracy.variance[family]));
}

static void put_error_bounds(struct page *page, const struct live_process *process)
{
	for (int family = 0; family < FAMILIES; family++)
		put_with(page, "kind", family_names[family],
		         round(2 * sqrt(process->accuracy.variance[family]) +
		               process->accuracy.step[family]));
}

static void put_copied_bytes(struct page *page, const struct live_process *process)
{
	for (int way = 0; way < DIRECTIONS; way++)
		put_with(page, "direction", direction_names[way],
		         (double)process->totals.copied_bytes[way]);
}

static void put_latencies(struct page *page, const struct live_process *process)
{
	static const uint32_t bounds_us[] = LATENCY_BOUNDS_US;

	for (int family = FAMILY_COPY; family <= FAMILY_MEMORY; family++) {
		const struct latencies *latencies = &process->totals.latencies[family];
		size_t without_kind = add_label(page, "kind", family_names[family]);
		size_t without_bound = page->labels->len;
		uint64_t calls = 0;

		for (int bucket = 0; bucket < LATENCY_BUCKETS; bucket++) {
			calls += latencies->buckets[bucket];
			if (bucket < LATENCY_BUCKETS - 1)
				g_string_append_printf(page->labels, ",le=\"%g\"",
				                       bounds_us[bucket] / 1e6);
			else
				g_string_append(page->labels, ",le=\"+Inf\"");
			put_part(page, "_bucket", whole_calls(calls));
			g_string_truncate(page->labels, without_bound);
		}
		put_part(page, "_sum", (double)latencies->total_ns / NS_PER_S);
		put_part(page, "_count", whole_calls(calls));
		g_string_truncate(page->labels, without_kind);
	}
}

/* Many kernels share a short name, and a whole one can take kilobytes. */
static void put_kernels(struct page *page, const struct live_process *process)
{
	g_autoptr(GArray) top = ranking__top(process->ranking, KERNELS_PER_PROCESS, false);

	FOR_EACH_ITEM(struct ranked_kernel, kernel, top) {
		if (!kernel->name)
			continue;

		g_autofree char *name = demangle__short(kernel->name);
		g_autofree char *digest =
			g_compute_checksum_for_string(G_CHECKSUM_SHA256, kernel->name, -1);
		size_t before = add_label(page, "kernel", name);

		digest[12] = '\0';
		put_with(page, "kernel_id", digest, round(kernel->launches));
		g_string_truncate(page->labels, before);
	}
}

static void put_error_list(struct page *page, const GArray *errors, guint limit)
{
	/* The serious ones first, in case there is no room for all. */
	for (int routine = 0; routine < 2; routine++) {
		FOR_EACH_ITEM(struct error_count, error, errors) {
			if (error->is_routine != routine || !limit)
				continue;

			size_t before = add_label(page, "api", error->api);

			add_number_label(page, "code", error->result);
			add_label(page, "error", error->name);
			put_with(page, "routine", routine ? "true" : "false", (double)error->count);
			g_string_truncate(page->labels, before);
			limit--;
		}
	}
}

static void put_errors(struct page *page, const struct live_process *process)
{
	put_error_list(page, process->errors, ERRORS_PER_PROCESS);
}

static void put_thread_times(struct page *page, const struct live_process *process)
{
	const struct time_split *times = &process->times;

	put_with(page, "state", "gpu_wait", scaled(times->waited_ns, NS_PER_S));
	if (!times->watched_ns)
		return;
	put_with(page, "state", "runnable", scaled(times->runnable_ns, NS_PER_S));
	put_with(page, "state", "blocked", scaled(times->blocked_ns, NS_PER_S));
}

static void put_unseen_wait(struct page *page, const struct live_process *process)
{
	put(page, scaled(process->accuracy.unseen_wait_ns, NS_PER_S));
}

static void put_gpu_memory(struct page *page, const struct live_process *process)
{
	put(page, scaled(process->gpu_memory_bytes, 1));
}

static void put_allocated(struct page *page, const struct live_process *process)
{
	bool is_change;
	int64_t bytes = census__allocated_bytes(page->census, process, &is_change);

	put_with(page, "since", is_change ? "attach" : "start", scaled(bytes, 1));
}

static void put_overhead(struct page *page, const struct live_process *process)
{
	put(page, round(process->accuracy.overhead_ns) / NS_PER_S);
}

static void put_traps(struct page *page, const struct live_process *process)
{
	put(page, (double)process->totals.traps);
}

static const struct {
	const char *name, *type, *help;
	void (*put)(struct page *page, const struct live_process *process);
} process_metrics[] = {
	{ "process_info", "gauge", "Whose a CUDA process is.", put_info },
	{ "calls_total", "counter",
	  "Driver calls. An estimate where gpbpf_coverage_ratio has been below 1.", put_calls },
	{ "coverage_ratio", "gauge",
	  "The share of time in which calls of this kind are seen now; 1 is exact.", put_coverage },
	{ "calls_error_bound", "gauge", "How far gpbpf_calls_total may be off, at 95% confidence.",
	  put_error_bounds },
	{ "calls_variance_total", "counter",
	  "The variance of gpbpf_calls_total, for an error bound over any range.", put_variance },
	{ "kernel_launches_total", "counter",
	  "Launches of a process's most launched kernels, as exact as its launches are.",
	  put_kernels },
	{ "copied_bytes_total", "counter",
	  "Bytes that copies were asked to move, as exact as the copies are.", put_copied_bytes },
	{ "call_duration_seconds", "histogram",
	  "Host time in syncs, blocking copies, allocations and frees.", put_latencies },
	{ "errors_total", "counter", "Driver calls that failed. Always exact.", put_errors },
	{ "thread_seconds_total", "counter",
	  "Time spent waiting for the GPU, and by the launching thread runnable or blocked.",
	  put_thread_times },
	{ "unseen_wait_seconds_total", "counter",
	  "By how much the wait for the GPU may be too low, where syncs are sampled.",
	  put_unseen_wait },
	{ "process_gpu_memory_bytes", "gauge", "GPU memory that NVML counts for the process.",
	  put_gpu_memory },
	{ "allocated_bytes", "gauge",
	  "Device and managed memory that we saw allocated and not freed.", put_allocated },
	{ "overhead_seconds_total", "counter",
	  "An estimate of the process's time that our probes took.", put_overhead },
	{ "traps_total", "counter", "Hits of our probes.", put_traps },
};

static void put_processes(struct page *page)
{
	const GPtrArray *processes = page->census->processes;

	for (size_t i = 0; i < G_N_ELEMENTS(process_metrics); i++) {
		begin_metric(page, process_metrics[i].name, process_metrics[i].type,
		             process_metrics[i].help);
		for (guint at = 0; at < MIN(processes->len, MAX_EXPOSED_PROCESSES); at++) {
			const struct live_process *process = processes->pdata[at];

			g_string_truncate(page->labels, 0);
			add_number_label(page, "pid", process->identity.pid);
			add_label(page, "name", process->identity.name);
			process_metrics[i].put(page, process);
		}
	}
}

static void put_gpus(struct page *page)
{
	static const struct {
		const char *name, *help;
		size_t offset;
		double unit;
	} metrics[] = {
		{ "gpu_utilization_ratio", "The share of time in which a kernel ran, by NVML.",
		  offsetof(struct live_gpu, history[0].utilization), 100 },
		{ "gpu_memory_used_bytes", "GPU memory in use.",
		  offsetof(struct live_gpu, history[0].memory_bytes), 1 },
		{ "gpu_memory_size_bytes", "GPU memory in all.",
		  offsetof(struct live_gpu, gpu.memory_bytes), 1 },
		{ "gpu_power_watts", "The GPU's power draw.",
		  offsetof(struct live_gpu, history[0].power_mw), 1000 },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(metrics) && page->census->gpus->len; i++) {
		int number = 0;

		begin_metric(page, metrics[i].name, "gauge", metrics[i].help);
		FOR_EACH_ITEM(struct live_gpu, gpu, page->census->gpus) {
			g_string_truncate(page->labels, 0);
			add_number_label(page, "gpu", number++);
			add_label(page, "uuid", gpu->gpu.uuid);
			put_with(page, "model", gpu->gpu.name,
			         scaled(*(int64_t *)((char *)gpu + metrics[i].offset),
			                metrics[i].unit));
		}
	}
}

static void put_machine(struct page *page)
{
	const struct census *census = page->census;
	const struct pacer_status *status = &census->status;
	const struct {
		const char *name, *type, *help;
		double value;
	} metrics[] = {
		{ "processes", "gauge", "CUDA processes now.", census->processes->len },
		{ "processes_omitted", "gauge",
		  "Those of them that have no series, because of the limit.",
		  MAX((int)census->processes->len - MAX_EXPOSED_PROCESSES, 0) },
		{ "processes_seen_total", "counter", "CUDA processes so far.",
		  (double)census->machine.processes_begun - 1 },
		{ "refresh_timestamp_seconds", "gauge", "When these totals were read.",
		  (double)(census->time_ns + clock_ns(CLOCK_REALTIME) - now_ns()) / NS_PER_S },
		{ "drivers", "gauge", "Different libcuda files that are probed.", status->drivers },
		{ "budget_ratio", "gauge",
		  "The share of a process's time that our probes may take.", status->budget },
		{ "trap_cost_seconds", "gauge", "What one hit of a probe costs on this machine.",
		  status->costs.trap_ns / NS_PER_S },
		{ "cycle_cost_seconds", "gauge",
		  "The stall for attaching and detaching one site on this machine.",
		  status->costs.cycle_ns / NS_PER_S },
		{ "windows_total", "counter", "Windows in which hot calls were counted.",
		  (double)status->windows },
		{ "window_sites_total", "counter",
		  "Sites that were attached and detached for them.", (double)status->window_sites },
		{ "lost_total", "counter", "Counts for which the kernel's maps had no room.",
		  (double)census->machine.losses },
		{ "gaps_total", "counter", "Times that a libcuda was in use before it was probed.",
		  (double)status->gaps },
	};

	begin_metric(page, "node_calls_total", "counter",
	             "Driver calls of all processes, ended ones too. In part an estimate.");
	for (int family = 0; family < FAMILIES; family++)
		put_with(page, "kind", family_names[family], round(census->calls[family]));
	begin_metric(page, "node_errors_total", "counter",
	             "Failed calls of all processes, ended ones too.");
	put_error_list(page, census->errors, G_MAXUINT);
	for (size_t i = 0; i < G_N_ELEMENTS(metrics); i++) {
		begin_metric(page, metrics[i].name, metrics[i].type, metrics[i].help);
		put(page, metrics[i].value);
	}
	begin_metric(page, "build_info", "gauge", "The version of gpbpf.");
	put_with(page, "version", GPBPF_VERSION, 1);
}

GString *metrics__render(const struct census *census)
{
	g_autoptr(GString) labels = g_string_new(NULL);
	struct page page = { census, g_string_new(NULL), .labels = labels };

	put_processes(&page);
	put_gpus(&page);
	put_machine(&page);
	return page.text;
}
