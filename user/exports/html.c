/* One page that needs no network. Every part of it is bounded, so it stays under 10 MB. */
#include "user/base/text.h"
#include "user/explain/explanation.h"
#include "user/exports/export.h"
#include "user/exports/flame_graph.h"
#include "user/exports/markup.h"
#include "user/reports/render.h"
#include "user/reports/report.h"

EMBED(page_style, "user/exports/page.css");
extern const char page_style[];

enum {
	MAX_ROWS = 30,
	MAX_LANES = 32,
	CELL_WIDTH = 200,
	TEXT_WIDTH = 1000,
};

static void add_element(GString *page, const char *opening, const char *text, int width)
{
	if (!text)
		return;
	g_string_append_printf(page, "<%s>", opening);
	markup__append(page, text, width);
	g_string_append_printf(page, "</%.*s>", (int)strcspn(opening, " "), opening);
}

/* Takes the table. */
static void add_table(GString *page, struct table *table)
{
	AUTO(table) *own = table;
	unsigned int rows = table ? table__rows(table) : 0;

	if (!rows)
		return;
	table__keep_rows(table, MAX_ROWS);
	for (unsigned int i = table->columns->len; i--;)
		if (table__hides_column(table, i))
			table__drop_column(table, i);
	add_element(page, "h2", table->title, TEXT_WIDTH);
	g_string_append(page, "<table>");
	for (int64_t row = -1; row < table__rows(table); row++) {
		g_string_append(page, "\n<tr>");
		for (unsigned int i = 0; i < table->columns->len; i++) {
			const struct column *column = table__column(table, i);
			g_autofree char *text =
				row < 0 ? render__header(column)
					: render__cell(column, table__cell(table, row, i));
			g_autofree char *opening =
				g_strconcat(row < 0 ? "th" : "td",
			                    column->kind == COLUMN_TEXT ? " class=text" : "", NULL);

			add_element(page, opening, text, CELL_WIDTH);
		}
	}
	g_string_append(page, "</table>\n");
	if (rows > MAX_ROWS)
		g_string_append_printf(page, "<p>%u more rows are in gpbpf stats -r %s.</p>",
		                       rows - MAX_ROWS, table->name);
	add_element(page, "p", table->note, TEXT_WIDTH);
}

static void add_field(GString *page, const char *label, const char *opening, const char *text)
{
	add_element(page, "dt", text ? label : NULL, TEXT_WIDTH);
	add_element(page, opening, text, TEXT_WIDTH);
}

static void add_findings(GString *page, const struct explanation *explanation)
{
	g_autofree char *verdict = explanation__verdict(explanation);

	add_element(page, "h2", "Why the GPU waited", TEXT_WIDTH);
	add_element(page, "p", verdict, TEXT_WIDTH);
	FOR_EACH_ITEM(struct finding, finding, explanation->findings) {
		g_autofree char *cost = finding__cost(finding, explanation);
		g_autofree char *who = finding__who(finding);

		g_string_append(page, "<section class=finding>");
		add_element(page, "h3", cause_texts[finding->cause].title, TEXT_WIDTH);
		g_string_append(page, "<dl>");
		add_field(page, "Lost", "dd", cost);
		add_field(page, "In", "dd", who);
		add_field(page, "Evidence", "dd", finding->evidence);
		for (char **line = finding->code; *line; line++)
			add_field(page, line == finding->code ? "Code" : "from", "dd class=code",
			          *line);
		add_field(page, "Try", "dd", cause_texts[finding->cause].advice);
		g_string_append(page, "</dl></section>\n");
	}
}

/* The shares are stacked: each area is drawn over those of the shares after it. */
static void add_lane(GString *page, const struct thread_split *split, int64_t bin_ns)
{
	g_autofree char *label = g_strdup_printf("%s, thread %" PRId64, split->who, split->tid);

	add_element(page, "span", label, CELL_WIDTH);
	g_string_append_printf(page, "<svg viewBox=\"0 0 %d 100\" preserveAspectRatio=\"none\">",
	                       BINS);
	for (int share = SHARES; share--;) {
		g_string_append_printf(page, "<path class=\"share%d\" d=\"M0 100", share);
		for (int bin = 0; bin < BINS; bin++) {
			int64_t ns = 0;

			for (int below = 0; below <= share; below++)
				ns += split->bins[bin][below];
			g_string_append_printf(page, "V%.0fh1",
			                       100 - 100 * (double)MIN(ns, bin_ns) /
			                                       (double)bin_ns);
		}
		g_string_append(page, "V100z\"/>");
	}
	g_string_append(page, "</svg>\n");
}

static void add_timeline(GString *page, const struct explanation *explanation)
{
	static const char *const shares[SHARES] = { "waiting for the GPU", "in CUDA calls",
		                                    "computing", "runnable", "blocked" };

	if (!explanation->threads->len)
		return;
	g_string_append(page, "<h2>The launching threads over time</h2><p>");
	for (int share = 0; share < SHARES; share++)
		g_string_append_printf(page, "<span class=\"key share%d\"></span>%s", share,
		                       shares[share]);
	g_string_append(page, "</p><div class=lanes>");
	for (guint i = 0; i < MIN(explanation->threads->len, MAX_LANES); i++)
		add_lane(page, explanation->threads->pdata[i], explanation->length_ns / BINS + 1);
	g_string_append(page, "<span></span><div class=axis>");
	for (int quarter = 0; quarter <= 4; quarter++) {
		g_autofree char *time =
			quarter ? text__duration(explanation->length_ns / 4 * quarter)
				: g_strdup("0");

		add_element(page, "span", time, CELL_WIDTH);
	}
	g_string_append(page, "</div></div>\n");
}

static void add_flame_graphs(GString *page, struct job *job)
{
	static const char *const titles[] = { [PROFILE_CPU] = "On the CPU",
		                              [PROFILE_WAITS] = "Blocked",
		                              [PROFILE_LAUNCHES] = "Launches" };
	bool is_first = true;

	for (size_t kind = 0; kind < G_N_ELEMENTS(titles); kind++) {
		AUTO(profile) *profile = profile__new(job, kind);

		if (!profile->root.total)
			continue;
		g_string_append_printf(page, "%s<summary>%s</summary>",
		                       is_first ? "<h2>Stacks</h2><details open>" : "<details>",
		                       titles[kind]);
		flame_graph__draw(page, profile, false);
		g_string_append(page, "</details>\n");
		is_first = false;
	}
}

static void add_heading(GString *page, const struct explanation *explanation)
{
	const struct job *job = explanation->job;
	const struct node *first = job->nodes->pdata[0];
	g_autofree char *name = g_path_get_basename(trace__path(first->trace));
	g_autofree char *title = job->nodes->len > 1
	                                 ? g_strdup_printf("gpbpf: %u traces", job->nodes->len)
	                                 : g_strconcat("gpbpf: ", name, NULL);
	g_autofree char *length = text__duration(explanation->length_ns);
	g_autofree char *start = text__wall_time(job->start_wall_ns, "%F %T %Z");
	g_autofree char *line =
		g_strdup_printf("%s on %s%s, from %s", length, first->host,
	                        job->nodes->len > 1 ? " and others" : "", start ?: "?");

	g_string_append_printf(page,
	                       "<!doctype html>\n<html lang=en><meta charset=utf-8><meta "
	                       "name=viewport content=\"width=device-width\">\n"
	                       "<meta http-equiv=Content-Security-Policy content=\"default-src "
	                       "'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
	                       "<style>\n%s</style>\n",
	                       page_style);
	add_element(page, "title", title, CELL_WIDTH);
	add_element(page, "h1", title, CELL_WIDTH);
	add_element(page, "p", line, TEXT_WIDTH);
}

bool export_html(const struct export_request *request, GError **error)
{
	static const char *const reports[] = { "launch_sum",   "gpu_kernel_sum", "api_sum",
		                               "copy_sum",     "memory",         "errors",
		                               "range_sum",    "nccl_sum",       "wait_sum",
		                               "gpu_counters", "diagnostics" };
	AUTO(explanation) *explanation = explanation__new(request->job);
	g_autoptr(GString) page = g_string_new(NULL);

	add_heading(page, explanation);
	add_findings(page, explanation);
	add_timeline(page, explanation);
	add_table(page, explanation__thread_table(explanation));
	add_table(page, explanation__stall_table(explanation));
	add_flame_graphs(page, request->job);
	for (size_t i = 0; i < G_N_ELEMENTS(reports); i++)
		add_table(page, reports__run(reports[i], request->job, NULL, NULL));
	fprintf(request->out, "%s<script>\n%s</script>\n</html>\n", page->str, flame_graph_script);
	return true;
}
