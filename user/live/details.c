#include "user/live/details.h"

#include "user/base/text.h"
#include "user/symbols/demangle.h"

#include <math.h>

enum {
	DETAILED_KERNELS = 200,
	GIST_KERNELS = 5,
};

char *details__gist(const struct live_process *process)
{
	g_autoptr(GArray) top = ranking__top(process->ranking, GIST_KERNELS, true);
	GString *gist = g_string_new(NULL);
	const char *separator = "top kernels: ";

	if (!isnan(process->rates.blocked))
		g_string_printf(gist, "%.0f%% runnable, %.0f%% blocked%s",
		                100 * process->rates.runnable, 100 * process->rates.blocked,
		                top->len ? "; " : "");
	FOR_EACH_ITEM(struct ranked_kernel, kernel, top) {
		g_autofree char *name = kernel->name ? demangle__short(kernel->name) : NULL;

		g_string_append_printf(gist, "%s%s", separator, name ?: "(unnamed)");
		separator = ", ";
	}
	return g_string_free(gist, false);
}

static void add_fact(GPtrArray *facts, const char *label, const char *value)
{
	g_autofree char *printable = value && *value ? text__printable(value) : NULL;

	if (printable)
		g_ptr_array_add(facts, g_strdup_printf("%-10s %s", label, printable));
}

static char *describe_memory(const struct census *census, const struct live_process *process)
{
	bool is_change;
	int64_t allocated = census__allocated_bytes(census, process, &is_change);
	g_autofree char *own = allocated == NONE ? NULL : text__bytes(allocated);
	g_autofree char *all =
		process->gpu_memory_bytes == NONE ? NULL : text__bytes(process->gpu_memory_bytes);

	return g_strconcat(all ?: "",
	                   !all  ? ""
	                   : own ? " by NVML; "
	                         : " by NVML",
	                   own ?: "",
	                   !own        ? ""
	                   : is_change ? " allocated since we attached"
	                               : " allocated",
	                   NULL);
}

static char *describe_copies(const struct live_process *process)
{
	GString *text = g_string_new(NULL);

	for (int way = 0; way < DIRECTIONS; way++) {
		g_autofree char *bytes = text__bytes(llround(process->rates.copied_bytes[way]));
		g_autofree char *name = g_strdelimit(g_strdup(direction_names[way]), "_", ' ');

		if (process->rates.copied_bytes[way])
			g_string_append_printf(text, "%s%s%s/s %s", text->len ? ", " : "",
			                       process__is_sampled(process, FAMILY_COPY) ? "~" : "",
			                       bytes, way ? name : "either way");
	}
	return g_string_free(text, false);
}

static char *describe_time(const struct live_process *process)
{
	const struct rates *rates = &process->rates;
	GString *text = g_string_new(NULL);

	if (rates->waiting + rates->unseen_waiting > rates->waiting)
		g_string_append_printf(text, "%.0f%% to %.0f%% waiting for the GPU",
		                       100 * rates->waiting,
		                       100 * fmin(1, rates->waiting + rates->unseen_waiting));
	else if (!isnan(rates->waiting))
		g_string_append_printf(text, "%.1f%% waiting for the GPU", 100 * rates->waiting);
	if (!isnan(rates->runnable))
		g_string_append_printf(text, "%sthread %d %.1f%% runnable, %.1f%% blocked",
		                       text->len ? "; " : "", process->launching_tid,
		                       100 * rates->runnable, 100 * rates->blocked);
	return g_string_free(text, false);
}

GPtrArray *details__facts(const struct census *census, const struct live_process *process)
{
	GPtrArray *facts = g_ptr_array_new_with_free_func(g_free);
	const struct process_row *identity = &process->identity;
	g_autofree char *who = g_strdup_printf("%" PRId64 " (%s), of %s", identity->pid,
	                                       identity->name ?: "?", process->user ?: "?");
	g_autofree char *rank = identity->rank == NONE ? NULL : text__count(identity->rank);
	g_autofree char *memory = describe_memory(census, process);
	g_autofree char *copies = describe_copies(process);
	g_autofree char *time = describe_time(process);
	g_autofree char *overhead =
		g_strdup_printf("about %.3f%% of its time", 100 * process->rates.overhead);

	add_fact(facts, "Process", who);
	add_fact(facts, "Command", identity->cmdline);
	add_fact(facts, "Container", identity->container);
	add_fact(facts, "Pod", process->pod);
	add_fact(facts, "Job", identity->job);
	add_fact(facts, "Rank", rank);
	add_fact(facts, "GPU", process->gpus->str);
	add_fact(facts, "Memory", memory);
	add_fact(facts, "Copies", copies);
	add_fact(facts, "Time", time);
	add_fact(facts, "Overhead", overhead);
	return facts;
}

static struct table *calls_of(const struct live_process *process)
{
	static const struct column columns[] = {
		{ "Calls" },
		{ "A second", COLUMN_COUNT },
		{ "Within (%)", COLUMN_PERCENT, COLUMN_IF_ANY },
		{ "So far", COLUMN_COUNT },
		{ "Coverage (%)", COLUMN_PERCENT },
		{ 0 },
	};
	struct table *table = table__new("calls", NULL, columns);

	for (int family = 0; family < FAMILIES; family++) {
		g_autofree char *name = g_strdelimit(g_strdup(family_names[family]), "_", ' ');

		if (!process->totals.calls[family] && !process__is_sampled(process, family))
			continue;
		table__text(table, name);
		table__rate(table, process->rates.calls[family],
		            process__is_sampled(process, family));
		table__real(table, process->rates.error_bounds[family]
		                           ? 100 * process->rates.error_bounds[family]
		                           : NAN);
		table__rate(table, (double)process->totals.calls[family] / EXACT_WEIGHT,
		            process->accuracy.ever_sampled >> family & 1);
		table__real(table, 100 * process->accuracy.coverage[family]);
	}
	return table;
}

static struct table *errors_of(const struct live_process *process)
{
	static const struct column columns[] = {
		{ "Errors", COLUMN_COUNT },         { "Call" }, { "Code", COLUMN_ID }, { "Name" },
		{ "Kind", .flags = COLUMN_IF_ANY }, { 0 }
	};
	struct table *table = table__new("errors", NULL, columns);

	FOR_EACH_ITEM(struct error_count, error, process->errors) {
		table__number(table, error->count);
		table__text(table, error->api);
		table__number(table, error->result);
		table__text(table, error->name);
		table__text(table, error->is_routine ? "routine" : NULL);
	}
	table__sort(table, 0, true);
	return table;
}

static struct table *kernels_of(const struct live_process *process)
{
	static const struct column columns[] = {
		{ "Launch/s", COLUMN_COUNT }, { "So far", COLUMN_COUNT }, { "Kernel" }, { 0 }
	};
	struct table *table = table__new("kernels", NULL, columns);
	g_autoptr(GArray) top = ranking__top(process->ranking, DETAILED_KERNELS, true);

	FOR_EACH_ITEM(struct ranked_kernel, kernel, top) {
		g_autofree char *name = kernel->name ? demangle(kernel->name) : NULL;

		table__rate(table, kernel->rate, process__is_sampled(process, FAMILY_LAUNCH));
		table__rate(table, kernel->launches,
		            process->accuracy.ever_sampled & 1 << FAMILY_LAUNCH);
		table__text(table, name ?: "(no name is known)");
	}
	return table;
}

GPtrArray *details__tables(const struct live_process *process)
{
	GPtrArray *tables = g_ptr_array_new_with_free_func((GDestroyNotify)table__free);

	g_ptr_array_add(tables, calls_of(process));
	g_ptr_array_add(tables, errors_of(process));
	g_ptr_array_add(tables, kernels_of(process));
	return tables;
}
