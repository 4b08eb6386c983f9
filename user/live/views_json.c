#include "user/live/views.h"
#include "user/symbols/demangle.h"

#include <math.h>

enum {
	LISTED_KERNELS = 10
};

static json_t *real(double value)
{
	return isfinite(value) ? json_real(round(value * 1e6) / 1e6) : json_null();
}

static json_t *of_calls(const struct live_process *process)
{
	json_t *calls = json_object();

	for (int family = 0; family < FAMILIES; family++)
		json_object_set_new(
			calls, family_names[family],
			json_pack("{s:o, s:I, s:b, s:o, s:o}", "per_second",
		                  real(process->rates.calls[family]), "total",
		                  (json_int_t)llround((double)process->totals.calls[family] /
		                                      EXACT_WEIGHT),
		                  "estimated", process->accuracy.ever_sampled >> family & 1,
		                  "coverage", real(process->accuracy.coverage[family]),
		                  "error_bound", real(process->rates.error_bounds[family])));
	return calls;
}

static json_t *of_copies(const struct live_process *process)
{
	json_t *copies = json_object();

	for (int way = 0; way < DIRECTIONS; way++)
		json_object_set_new(copies, direction_names[way],
		                    real(process->rates.copied_bytes[way]));
	return copies;
}

static json_t *of_errors(const struct live_process *process)
{
	json_t *errors = json_array();

	FOR_EACH_ITEM(struct error_count, error, process->errors)
		json_array_append_new(errors, json_pack("{s:o, s:i, s:s?, s:b, s:I}", "api",
		                                        render__json_text(error->api), "code",
		                                        error->result, "name", error->name,
		                                        "routine", error->is_routine, "count",
		                                        (json_int_t)error->count));
	return errors;
}

static json_t *of_kernels(const struct live_process *process)
{
	g_autoptr(GArray) top = ranking__top(process->ranking, LISTED_KERNELS, true);
	json_t *kernels = json_array();

	FOR_EACH_ITEM(struct ranked_kernel, kernel, top) {
		g_autofree char *demangled = kernel->name ? demangle(kernel->name) : NULL;

		json_array_append_new(kernels, json_pack("{s:o, s:o, s:o, s:I}", "name",
		                                         render__json_text(kernel->name),
		                                         "demangled", render__json_text(demangled),
		                                         "per_second", real(kernel->rate), "total",
		                                         (json_int_t)llround(kernel->launches)));
	}
	return kernels;
}

static json_t *of_process(const struct census *census, const struct live_process *process)
{
	const struct process_row *identity = &process->identity;
	const struct rates *rates = &process->rates;
	bool is_change;
	int64_t allocated = census__allocated_bytes(census, process, &is_change);
	const struct {
		const char *key;
		json_t *value;
	} fields[] = {
		{ "pid", render__json_number(identity->pid) },
		{ "user", render__json_text(process->user) },
		{ "name", render__json_text(identity->name) },
		{ "cmdline", render__json_text(identity->cmdline) },
		{ "container", render__json_text(identity->container) },
		{ "pod", render__json_text(process->pod) },
		{ "job", render__json_text(identity->job) },
		{ "rank", render__json_number(identity->rank) },
		{ "gpus", render__json_text(process->gpus->len ? process->gpus->str : NULL) },
		{ "calls", of_calls(process) },
		{ "copied_bytes_per_second", of_copies(process) },
		{ "gpu_memory_bytes", render__json_number(process->gpu_memory_bytes) },
		{ "allocated_bytes", render__json_number(allocated) },
		{ "allocated_since_attach", json_boolean(is_change) },
		{ "gpu_wait", real(rates->waiting) },
		{ "gpu_wait_unseen", real(rates->unseen_waiting) },
		{ "runnable", real(rates->runnable) },
		{ "blocked", real(rates->blocked) },
		{ "overhead", real(rates->overhead) },
		{ "errors", of_errors(process) },
		{ "kernels", of_kernels(process) },
	};
	json_t *object = json_object();

	for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
		json_object_set_new(object, fields[i].key, fields[i].value);
	return object;
}

json_t *views__json(const struct census *census, const GPtrArray *processes)
{
	json_t *gpus = json_array(), *list = json_array();

	FOR_EACH_ITEM(struct live_gpu, gpu, census->gpus)
		json_array_append_new(
			gpus,
			json_pack("{s:o, s:o, s:o, s:o, s:o, s:o}", "uuid",
		                  render__json_text(gpu->gpu.uuid), "name",
		                  render__json_text(gpu->gpu.name), "utilization_percent",
		                  render__json_number(gpu->history->utilization),
		                  "memory_used_bytes",
		                  render__json_number(gpu->history->memory_bytes),
		                  "memory_size_bytes", render__json_number(gpu->gpu.memory_bytes),
		                  "power_mw", render__json_number(gpu->history->power_mw)));
	for (guint i = 0; i < processes->len; i++)
		json_array_append_new(list, of_process(census, processes->pdata[i]));
	return json_pack("{s:o, s:o, s:o, s:o, s:o}", "time",
	                 real((double)clock_ns(CLOCK_REALTIME) / NS_PER_S), "interval_seconds",
	                 real((double)census->interval_ns / NS_PER_S), "budget",
	                 json_real(census->status.budget), "gpus", gpus, "processes", list);
}
