/* The reports of `gpbpf stats`. */
#pragma once

#include "user/reports/call_groups.h"
#include "user/reports/table.h"

enum report_need {
	NEEDS_NOTHING,
	NEEDS_GPU_TIMES,
};

struct report {
	const char *name;
	const char
		*nsys_names; /* separated by spaces: these give Nsight Systems' columns exactly */
	const char *title;
	const struct column *columns;
	/* Fills the table; a report without it has the rows of `sql`, from each node in turn. */
	void (*fill)(const struct report *report, struct job *job, struct table *table);
	const char *sql;
	enum report_need needs;
};

/* Each list ends with a NULL name. */
extern const struct report call_reports[], gpu_reports[], host_reports[], process_reports[];

/* Of const struct report. */
GPtrArray *reports__all(void);

/* Takes the rows so far of a report that can be too long to hold. */
struct part_taker {
	void (*take)(void *context, const struct table *part);
	void *context;
};

/* Gives the whole table, or with a `taker` its last part. `name` must outlive it. */
struct table *reports__run(const char *name, struct job *job, const struct part_taker *taker,
                           GError **error);

#define STATISTICS_COLUMNS(unit, kind)                                                             \
	{ "Avg (" unit ")", kind }, { "Med (" unit ")", kind, COLUMN_MINOR },                      \
		{ "P99 (" unit ")", kind, COLUMN_NOT_NSYS },                                       \
		{ "Min (" unit ")", kind, COLUMN_MINOR },                                          \
		{ "Max (" unit ")", kind, COLUMN_MINOR },                                          \
	{                                                                                          \
		"StdDev (" unit ")", kind, COLUMN_MINOR                                            \
	}

#define TIME_SUMMARY_COLUMNS(count_header)                                                         \
	{ "Time (%)", COLUMN_PERCENT }, { "Total Time (ns)", COLUMN_DURATION },                    \
		{ count_header, COLUMN_COUNT }, STATISTICS_COLUMNS("ns", COLUMN_DURATION)

void report__add_statistics(struct table *table, const struct statistics *statistics);
int64_t report__total_of(const GPtrArray *groups);

/* For TIME_SUMMARY_COLUMNS and then text: groups whose names hold a tab fill two text columns. */
void report__summarise(GHashTable *groups, struct table *table);

/* Groups the rows of a query, which are a name and a value, over all nodes. */
GHashTable *report__group(struct job *job, const char *sql);

/* A `fill` for a report whose `sql` gives names and durations. */
void report__fill_summary(const struct report *report, struct job *job, struct table *table);

/* In front, if there are several. */
bool report__add_host_column(const struct job *job, struct table *table);

/* A `fill` that adds the rows of `sql`, with the host in front if there are several. */
void report__fill_rows(const struct report *report, struct job *job, struct table *table);
