#include "user/reports/report.h"

#include <math.h>

enum {
	CELLS_PER_PART = 1 << 20
};

GPtrArray *reports__all(void)
{
	const struct report *const lists[] = { call_reports, gpu_reports, host_reports,
		                               process_reports };
	GPtrArray *all = g_ptr_array_new();

	for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
		for (const struct report *report = lists[i]; report->name; report++)
			g_ptr_array_add(all, (void *)report);
	return all;
}

static void add_row(struct table *table, const struct column *columns, const struct row *row)
{
	for (int i = 0; columns[i].header; i++) {
		if (columns[i].kind == COLUMN_TEXT)
			table__text(table, row__text(row, i));
		else if (column__is_real(&columns[i]))
			table__real(table, row__number(row, i) == NONE
			                           ? NAN
			                           : sqlite3_column_double(row->statement, i));
		else
			table__number(table, row__number(row, i));
	}
}

bool report__add_host_column(const struct job *job, struct table *table)
{
	if (job->nodes->len > 1)
		g_array_prepend_vals(table->columns, &(struct column){ "Host" }, 1);
	return job->nodes->len > 1;
}

static void fill_rows(const struct report *report, struct job *job, struct table *table,
                      bool has_hosts, const struct part_taker *taker)
{
	FOR_EACH_NODE(node, job) {
		FOR_EACH_ROW(row, node->trace, report->sql) {
			if (taker && table->cells->len >= CELLS_PER_PART) {
				taker->take(taker->context, table);
				table__keep_rows(table, 0);
			}
			if (has_hosts)
				table__text(table, node->host);
			add_row(table, report->columns, row);
		}
	}
}

void report__fill_rows(const struct report *report, struct job *job, struct table *table)
{
	fill_rows(report, job, table, report__add_host_column(job, table), NULL);
}

static struct table *run(const struct report *report, const char *name, struct job *job,
                         const struct part_taker *taker, GError **error)
{
	bool as_nsys = strcmp(name, report->name) != 0;

	if (report->needs == NEEDS_GPU_TIMES && !job__has(job, "SELECT 1 FROM gpu_activity")) {
		fail(error, "the trace has no GPU times: record with --gpu-times to get them, or "
		            "see the launches and their host time with -r launch_sum");
		return NULL;
	}

	AUTO(table) *table = table__new(name, report->title, report->columns);

	if (report->fill)
		report->fill(report, job, table);
	else
		fill_rows(report, job, table, !as_nsys && report__add_host_column(job, table),
		          taker);
	for (guint i = table->columns->len; as_nsys && i--;)
		if (table__column(table, i)->flags & COLUMN_NOT_NSYS)
			table__drop_column(table, i);
	return job__check(job, error) ? g_steal_pointer(&table) : NULL;
}

struct table *reports__run(const char *name, struct job *job, const struct part_taker *taker,
                           GError **error)
{
	g_autoptr(GPtrArray) all = reports__all();

	for (guint i = 0; i < all->len; i++) {
		const struct report *report = all->pdata[i];
		g_auto(GStrv) nsys_names = g_strsplit(report->nsys_names ?: "", " ", -1);

		if (!strcmp(report->name, name) ||
		    g_strv_contains((const char *const *)nsys_names, name))
			return run(report, name, job, taker, error);
	}
	fail(error, "there is no report '%s': gpbpf stats --list names them", name);
	return NULL;
}

void report__add_statistics(struct table *table, const struct statistics *statistics)
{
	table__number(table, statistics->mean);
	table__number(table, statistics->median);
	table__number(table, statistics->p99);
	table__number(table, statistics->min);
	table__number(table, statistics->max);
	table__number(table, statistics->deviation);
}

int64_t report__total_of(const GPtrArray *groups)
{
	int64_t total = 0;

	for (guint i = 0; i < groups->len; i++)
		if (__builtin_add_overflow(total, ((struct group *)groups->pdata[i])->values.total,
		                           &total))
			return INT64_MAX;
	return total;
}

void report__summarise(GHashTable *groups, struct table *table)
{
	g_autoptr(GPtrArray) list = groups__list(groups);
	int64_t total = report__total_of(list);
	bool has_two_names = table__column(table, table->columns->len - 2)->kind == COLUMN_TEXT;

	for (guint i = 0; i < list->len; i++) {
		struct group *group = list->pdata[i];
		struct statistics statistics = distribution__describe(&group->values);
		g_auto(GStrv) names = g_strsplit(group->name, "\t", has_two_names ? 2 : 1);

		table__share(table, statistics.total, total);
		table__number(table, statistics.total);
		table__number(table, group->calls);
		report__add_statistics(table, &statistics);
		table__text(table, names[0]);
		if (has_two_names)
			table__text(table, names[0] ? names[1] : NULL);
	}
	table__sort(table, 2, true);
	table__sort(table, 1, true);
}

GHashTable *report__group(struct job *job, const char *sql)
{
	GHashTable *groups = groups__new();

	FOR_EACH_NODE(node, job) {
		FOR_EACH_ROW(row, node->trace, sql) {
			struct group *group = groups__get(groups, row__text(row, 0));

			group->calls++;
			distribution__add(&group->values, row__number(row, 1));
		}
	}
	return groups;
}

void report__fill_summary(const struct report *report, struct job *job, struct table *table)
{
	g_autoptr(GHashTable) groups = report__group(job, report->sql);

	report__summarise(groups, table);
}
