#include "user/live/views.h"

#include "user/base/text.h"
#include "user/symbols/demangle.h"

#include <math.h>

enum {
	CONTAINER_ID_LENGTH = 12,

	WIDTH_BESIDE_GRAPHS = 56,
	MAX_GRAPH_WIDTH = 30,
};

const char *const sort_key_names[] = { "launches", "copies", "memory", "wait", "runnable",
	                               "blocked",  "errors", "pid",    NULL };

static char *owner_of(const struct live_process *process)
{
	if (process->pod)
		return g_strdup(process->pod);
	if (process->identity.job)
		return g_strconcat("job ", process->identity.job, NULL);
	return g_strndup(process->identity.container, CONTAINER_ID_LENGTH);
}

static double copy_rate(const struct live_process *process)
{
	double bytes = 0;

	for (int way = 0; way < DIRECTIONS; way++)
		bytes += process->rates.copied_bytes[way];
	return bytes;
}

/* A change since the attach is no size. */
static int64_t memory_of(const struct census *census, const struct live_process *process)
{
	bool is_change;
	int64_t allocated = census__allocated_bytes(census, process, &is_change);

	return process->gpu_memory_bytes != NONE || is_change ? process->gpu_memory_bytes
	                                                      : allocated;
}

struct sorting {
	const struct census *census;
	const struct view_options *options;
};

static double sort_value(const struct sorting *sorting, const struct live_process *process)
{
	const struct rates *rates = &process->rates;
	const double values[SORT_KEYS] = { rates->calls[FAMILY_LAUNCH] +
		                                   rates->calls[FAMILY_GRAPH_LAUNCH],
		                           copy_rate(process),
		                           (double)memory_of(sorting->census, process),
		                           rates->waiting,
		                           rates->runnable,
		                           rates->blocked,
		                           (double)process->serious_errors,
		                           -(double)process->identity.pid };

	return fmax(values[sorting->options->sort_key], -INFINITY);
}

static int compare_processes(const void *left, const void *right, void *context)
{
	const struct sorting *sorting = context;
	double a = sort_value(sorting, *(void *const *)left),
	       b = sort_value(sorting, *(void *const *)right);

	return ((a < b) - (a > b)) * (sorting->options->is_reversed ? -1 : 1);
}

static bool matches(const struct live_process *process, const char *filter)
{
	const struct process_row *identity = &process->identity;
	g_autofree char *owner = owner_of(process);
	g_autofree char *text =
		g_strdup_printf("%" PRId64 "\n%s\n%s\n%s\n%s\n%s", identity->pid,
	                        process->user ?: "", identity->name ?: "", identity->cmdline ?: "",
	                        identity->container ?: "", owner ?: "");

	return strcasestr(text, filter);
}

GPtrArray *views__choose(const struct census *census, const struct view_options *options)
{
	GPtrArray *chosen = g_ptr_array_new();

	for (guint i = 0; i < census->processes->len; i++)
		if (!options->filter || matches(census->processes->pdata[i], options->filter))
			g_ptr_array_add(chosen, census->processes->pdata[i]);
	g_ptr_array_sort_with_data(chosen, compare_processes, &(struct sorting){ census, options });
	return chosen;
}

static int64_t field_of(const struct live_gpu *gpu, int age, size_t offset)
{
	return age < gpu->readings ? *(const int64_t *)((const char *)&gpu->history[age] + offset)
	                           : NONE;
}

/* The newest reading is on the right. With no `full` scale, the highest is the top. */
static void add_graph(struct table *table, const struct live_gpu *gpu, size_t offset, int64_t full,
                      int width)
{
	static const char *const bars[] = { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	g_autoptr(GString) graph = g_string_new(NULL);
	const int64_t top = G_N_ELEMENTS(bars) - 1;

	for (int age = 0; age < width; age++)
		full = MAX(full, field_of(gpu, age, offset));
	for (int age = width; age--;) {
		int64_t value = field_of(gpu, age, offset);

		g_string_append(
			graph,
			value == NONE ? " " : bars[full > 0 ? (value * top + full / 2) / full : 0]);
	}
	table__text(table, width ? graph->str : NULL);
}

struct table *views__gpus(const struct census *census, int width)
{
	static const struct column columns[] = {
		{ "GPU", COLUMN_ID },
		{ "Name" },
		{ "Busy (%)", COLUMN_PERCENT },
		{ "", .flags = COLUMN_WHOLE | COLUMN_IF_ANY },
		{ "Memory (B)", COLUMN_BYTES },
		{ "", .flags = COLUMN_WHOLE | COLUMN_IF_ANY },
		{ "Of (B)", COLUMN_BYTES, COLUMN_MINOR },
		{ "Watts", COLUMN_COUNT },
		{ "", .flags = COLUMN_WHOLE | COLUMN_IF_ANY },
		{ 0 },
	};
	struct table *table = table__new("gpus", NULL, columns);
	int graph_width = CLAMP((width - WIDTH_BESIDE_GRAPHS) / 3, 0, MAX_GRAPH_WIDTH), number = 0;

	FOR_EACH_ITEM(struct live_gpu, gpu, census->gpus) {
		const struct gpu_reading_row *now = gpu->history;

		table__number(table, number++);
		table__text(table, gpu->gpu.name);
		table__real(table, now->utilization == NONE ? NAN : (double)now->utilization);
		add_graph(table, gpu, offsetof(struct gpu_reading_row, utilization), 100,
		          graph_width);
		table__number(table, now->memory_bytes);
		add_graph(table, gpu, offsetof(struct gpu_reading_row, memory_bytes),
		          gpu->gpu.memory_bytes, graph_width);
		table__number(table, gpu->gpu.memory_bytes);
		table__number(table, now->power_mw == NONE ? NONE : now->power_mw / 1000);
		add_graph(table, gpu, offsetof(struct gpu_reading_row, power_mw), 0, graph_width);
	}
	return table;
}

struct table *views__processes(const struct census *census, const GPtrArray *processes)
{
	static const struct column columns[] = {
		{ "Pid", COLUMN_ID },
		{ "User" },
		{ "Name" },
		{ "Owner", .flags = COLUMN_IF_ANY },
		{ "Launch/s", COLUMN_COUNT },
		{ "Graph/s", COLUMN_COUNT, COLUMN_IF_ANY | COLUMN_MINOR },
		{ "Copy/s (B)", COLUMN_BYTES, COLUMN_MINOR },
		{ "Memory (B)", COLUMN_BYTES, COLUMN_MINOR | COLUMN_IF_ANY },
		{ "Wait (%)", COLUMN_PERCENT },
		{ "Ready (%)", COLUMN_PERCENT, COLUMN_MINOR },
		{ "Block (%)", COLUMN_PERCENT, COLUMN_MINOR },
		{ "Errors", COLUMN_COUNT, COLUMN_IF_ANY },
		{ "GPU", .flags = COLUMN_IF_ANY | COLUMN_MINOR },
		{ "Top kernel", .flags = COLUMN_MINOR },
		{ 0 },
	};
	struct table *table = table__new("processes", NULL, columns);

	table->least_text_width = 8;
	for (guint i = 0; i < processes->len; i++) {
		const struct live_process *process = processes->pdata[i];
		const struct rates *rates = &process->rates;
		g_autoptr(GArray) top = ranking__top(process->ranking, 1, true);
		const char *name =
			top->len ? g_array_index(top, struct ranked_kernel, 0).name : NULL;
		g_autofree char *kernel = name ? demangle__short(name) : NULL;
		g_autofree char *owner = owner_of(process);

		table__number(table, process->identity.pid);
		table__text(table, process->user);
		table__text(table, process->identity.name);
		table__text(table, owner);
		for (int family = FAMILY_LAUNCH; family <= FAMILY_GRAPH_LAUNCH; family++)
			table__rate(table, rates->calls[family],
			            process__is_sampled(process, family));
		table__rate(table, copy_rate(process), process__is_sampled(process, FAMILY_COPY));
		table__number(table, memory_of(census, process));
		table__real(table, 100 * rates->waiting);
		table__mark_estimate(table, process__is_sampled(process, FAMILY_SYNC));
		table__real(table, 100 * rates->runnable);
		table__real(table, 100 * rates->blocked);
		table__number(table, process->serious_errors);
		table__text(table, process->gpus->len ? process->gpus->str : NULL);
		table__text(table, kernel);
	}
	return table;
}
