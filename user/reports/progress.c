#include "user/reports/progress.h"

enum {
	FIRST_DRAW_MS = 400,
	REDRAW_MS = 100,
};

struct progress progress__begin(const char *label, int64_t total)
{
	return (struct progress){ label, MAX(total, 1), 0, now_ns() + FIRST_DRAW_MS * NS_PER_MS };
}

void progress__draw(struct progress *progress)
{
	static const char full[] = "##############################";
	int width = sizeof(full) - 1;
	double share = MIN((double)progress->done / (double)progress->total, 1);

	if (now_ns() < progress->next_ns)
		return;

	g_autofree char *line = g_strdup_printf("%s [%-*.*s] %3.0f%%", progress->label, width,
	                                        (int)(share * width), full, share * 100);

	show_progress(line);
	progress->next_ns = now_ns() + REDRAW_MS * NS_PER_MS;
}

void progress__end(void)
{
	show_progress(NULL);
}
