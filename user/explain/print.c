/* An explanation as text and as JSON. */
#include "user/base/text.h"
#include "user/explain/explanation.h"
#include "user/reports/render.h"

enum {
	SHOWN_THREADS = 16,
	SHOWN_CODE_LINES = 3,
	MAX_TEXT_WIDTH = 100,
	LABEL_WIDTH = 13,
};

static int64_t sum_of(const int64_t ns[SHARES])
{
	int64_t total = 0;

	for (int share = 0; share < SHARES; share++)
		total += ns[share];
	return total;
}

struct table *explanation__thread_table(const struct explanation *explanation)
{
	static const struct column columns[] = {
		{ "Host", .flags = COLUMN_IF_ANY },       { "Rank", COLUMN_ID, COLUMN_IF_ANY },
		{ "Pid", COLUMN_ID, COLUMN_MINOR },       { "Tid", COLUMN_ID },
		{ "Queued", COLUMN_COUNT, COLUMN_MINOR }, { "GPU Wait (%)", COLUMN_PERCENT },
		{ "In CUDA (%)", COLUMN_PERCENT },        { "Computing (%)", COLUMN_PERCENT },
		{ "Runnable (%)", COLUMN_PERCENT },       { "Blocked (%)", COLUMN_PERCENT },
		{ "Name", .flags = COLUMN_MINOR },        { 0 },
	};
	struct table *table = table__new(NULL, "Where the launching threads' time went", columns);

	for (guint i = 0; i < MIN(explanation->threads->len, SHOWN_THREADS); i++) {
		const struct thread_split *split = explanation->threads->pdata[i];

		table__text(table, explanation->job->nodes->len > 1 ? split->host : NULL);
		table__number(table, split->rank);
		table__number(table, split->pid);
		table__number(table, split->tid);
		table__number(table, split->launches);
		for (int share = 0; share < SHARES; share++)
			table__share(table, split->ns[share], sum_of(split->ns));
		table__text(table, split->name);
	}
	if (explanation->threads->len > SHOWN_THREADS)
		table->note = g_strdup("These are the busiest; -f json has more.");
	else if (table__rows(table) && !job__has(explanation->job, "SELECT 1 FROM thread_state"))
		table->note = g_strdup("The trace has no thread states, so all time outside CUDA "
		                       "counts as computing.");
	return table;
}

struct table *explanation__stall_table(const struct explanation *explanation)
{
	static const struct column columns[] = {
		{ "Length (ns)", COLUMN_DURATION },
		{ "At", .flags = COLUMN_WHOLE },
		{ "Process", .flags = COLUMN_MINOR },
		{ "Tid", COLUMN_ID },
		{ "State" },
		{ "Code" },
		{ 0 },
	};
	struct table *table = table__new(NULL, "Longest stalls between launches", columns);

	FOR_EACH_ITEM(struct stall, stall, explanation->stalls) {
		g_autofree char *time = text__wall_time(stall->wall_ns, "%T.%f");
		const char *file =
			*stall->code && **stall->code == '/'
				? g_strrstr_len(*stall->code, (gssize)strcspn(*stall->code, ":"),
		                                "/") +
					  1
				: *stall->code;

		if (time)
			time[strlen("12:34:56.789")] = '\0';
		table__number(table, stall->ns);
		table__text(table, time);
		table__text(table, stall->who);
		table__number(table, stall->tid);
		table__text(table, stall->state);
		table__text(table, file);
	}
	return table;
}

char *explanation__verdict(const struct explanation *explanation)
{
	if (explanation->findings->len)
		return g_strdup("Findings: failures first, then by the estimate of GPU time lost.");
	if (explanation->steady_ns)
		return g_strdup(
			"No findings: nothing on the host cost the GPU 5% of the steady time.");
	return g_strdup(
		"No findings: too little GPU work to judge. The job may be idle or starting.");
}

char *finding__cost(const struct finding *finding, const struct explanation *explanation)
{
	g_autofree char *time = text__duration(MAX(finding->lost_ns, 0));

	if (finding->lost_ns == NONE)
		return NULL;
	if (finding->cause == CAUSE_HANG || finding->cause == CAUSE_THROTTLING ||
	    !explanation->steady_ns)
		return g_strconcat("about ", time, NULL);
	return g_strdup_printf(
		"about %s, %.0f%% of the steady time", time,
		MIN(100, 100 * (double)finding->lost_ns / (double)explanation->steady_ns));
}

char *finding__who(const struct finding *finding)
{
	return finding->processes > 1
	               ? g_strdup_printf("%s, and %d more", finding->who, finding->processes - 1)
	               : g_strdup(finding->who);
}

static void print_field(FILE *out, const char *label, const char *text)
{
	g_autofree char *printable = text ? text__printable(text) : NULL;
	g_auto(GStrv) words = g_strsplit(printable ?: "", " ", -1);
	int width = MIN(render__width(out), MAX_TEXT_WIDTH), column = LABEL_WIDTH;

	if (!text)
		return;
	fprintf(out, "   %-*s", LABEL_WIDTH - 4, label);
	for (char **word = words; *word; word++) {
		if (column > LABEL_WIDTH && column + text__width(*word) > width) {
			fprintf(out, "\n%*s", LABEL_WIDTH - 1, "");
			column = LABEL_WIDTH;
		}
		fprintf(out, " %s", *word);
		column += text__width(*word) + 1;
	}
	fputc('\n', out);
}

static void print_finding(FILE *out, const struct explanation *explanation,
                          const struct finding *finding, int number)
{
	g_autofree char *cost = finding__cost(finding, explanation);
	g_autofree char *who = finding__who(finding);

	fprintf(out, "\n%d. %s\n", number, cause_texts[finding->cause].title);
	print_field(out, "Lost", cost);
	print_field(out, "In", who);
	print_field(out, "Evidence", finding->evidence);
	for (int i = 0; i < SHOWN_CODE_LINES && finding->code[i]; i++)
		print_field(out, i ? "  from" : "Code", finding->code[i]);
	print_field(out, "Try", cause_texts[finding->cause].advice);
}

void explanation__print(const struct explanation *explanation, FILE *out)
{
	AUTO(table) *threads = explanation__thread_table(explanation);
	AUTO(table) *stalls = explanation__stall_table(explanation);
	g_autofree char *verdict = explanation__verdict(explanation);
	int number = 0;

	render__aligned(out, threads);
	fprintf(out, "\n%s\n", verdict);
	FOR_EACH_ITEM(struct finding, finding, explanation->findings)
		print_finding(out, explanation, finding, ++number);
	if (table__rows(stalls)) {
		fputc('\n', out);
		render__aligned(out, stalls);
	}
}

static json_t *json_of_lines(GStrv lines)
{
	json_t *array = json_array();

	for (; *lines; lines++)
		json_array_append_new(array, render__json_text(*lines));
	return array;
}

json_t *explanation__json(const struct explanation *explanation)
{
	json_t *threads = json_array(), *findings = json_array(), *stalls = json_array();

	FOR_EACH_PRESENT(struct thread_split, split, explanation->threads)
		json_array_append_new(
			threads,
			json_pack("{s:o, s:o, s:I, s:I, s:o, s:I, s:I, s:I, s:I, s:I, s:I}", "host",
		                  render__json_text(split->host), "rank",
		                  render__json_number(split->rank), "pid", split->pid, "tid",
		                  split->tid, "name", render__json_text(split->name), "queued",
		                  split->launches, "gpu_wait_ns", split->ns[SHARE_GPU_WAIT],
		                  "in_cuda_ns", split->ns[SHARE_IN_CUDA], "computing_ns",
		                  split->ns[SHARE_COMPUTING], "runnable_ns",
		                  split->ns[SHARE_RUNNABLE], "blocked_ns",
		                  split->ns[SHARE_BLOCKED]));
	FOR_EACH_ITEM(struct finding, finding, explanation->findings) {
		const struct cause_text *text = &cause_texts[finding->cause];

		json_array_append_new(findings,
		                      json_pack("{s:s, s:s, s:o, s:o, s:i, s:o, s:o, s:s}", "cause",
		                                text->id, "title", text->title, "estimated_lost_ns",
		                                render__json_number(finding->lost_ns), "where",
		                                render__json_text(finding->who), "processes",
		                                finding->processes, "evidence",
		                                render__json_text(finding->evidence), "code",
		                                json_of_lines(finding->code), "try", text->advice));
	}
	FOR_EACH_ITEM(struct stall, stall, explanation->stalls) {
		g_autofree char *time = text__wall_time(stall->wall_ns, "%FT%T.%f%:z");

		json_array_append_new(stalls,
		                      json_pack("{s:I, s:s?, s:o, s:I, s:o, s:o}", "duration_ns",
		                                stall->ns, "wall_time", time, "where",
		                                render__json_text(stall->who), "tid", stall->tid,
		                                "state", render__json_text(stall->state), "code",
		                                json_of_lines(stall->code)));
	}
	return json_pack("{s:I, s:o, s:o, s:o}", "steady_ns", explanation->steady_ns, "threads",
	                 threads, "findings", findings, "stalls", stalls);
}
