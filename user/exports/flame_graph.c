#include "user/exports/flame_graph.h"

#include "user/exports/export.h"
#include "user/exports/markup.h"

EMBED(flame_graph_script, "user/exports/flame_graph.js");

enum {
	ROW_HEIGHT = 18,
	HEADING_HEIGHT = 26,
	MAX_DEPTH = 400,
	MAX_BYTES = 2 << 20,
	FINEST_PART = 5000,
	TITLE_WIDTH = 300,
	LABEL_WIDTH = 160,
};

static const char *const headings[] = {
	[PROFILE_CPU] = "CPU samples",
	[PROFILE_WAITS] = "Time blocked, with the reason last",
	[PROFILE_LAUNCHES] = "Launches, estimated from the sampled stacks, with the kernel last",
};

static void draw_frame(GString *out, const struct profile *profile, const struct branch *branch,
                       int64_t left)
{
	static const int hues[] = {
		[FRAME_NATIVE] = 18, [FRAME_PYTHON] = 195, [FRAME_KERNEL] = 45, [FRAME_MARKER] = 255
	};
	double scale = 100 / (double)MAX(profile->root.total, 1);
	guint shade = g_str_hash(branch->frame.label);
	g_autofree char *weight = profile__describe(profile, branch->total);

	g_string_append_printf(
		out,
		"<svg class=\"frame\" x=\"%.4f%%\" width=\"%.4f%%\" y=\"%d\" height=\"%d\"><title>",
		(double)left * scale, (double)branch->total * scale,
		HEADING_HEIGHT + branch->depth * ROW_HEIGHT, ROW_HEIGHT);
	markup__append(out, branch->frame.label, TITLE_WIDTH);
	g_string_append_printf(out,
	                       "\n%s, %.1f%%</title><rect width=\"100%%\" height=\"100%%\" "
	                       "fill=\"hsl(%u,%d%%,%u%%)\"/><text x=\"3\" y=\"13\">",
	                       weight, (double)branch->total * scale,
	                       hues[branch->frame.kind] + shade % 14,
	                       branch->frame.kind == FRAME_MARKER ? 35 : 80, 70 + shade / 16 % 10);
	markup__append(out, branch->frame.label, LABEL_WIDTH);
	g_string_append(out, "</text></svg>\n");
}

/* Gives the depth, or -1 if it has grown too large. */
static int draw_frames(GString *out, const struct profile *profile, int64_t lightest)
{
	int64_t lefts[MAX_DEPTH + 2] = { 0 };
	bool is_hidden = false;
	int depth = 0;

	g_string_truncate(out, 0);
	for (const struct branch *branch = &profile->root; branch;
	     branch = branch__next(branch, is_hidden)) {
		is_hidden = branch->total < lightest || branch->depth > MAX_DEPTH;
		if (is_hidden)
			continue;
		draw_frame(out, profile, branch, lefts[branch->depth]);
		lefts[branch->depth + 1] = lefts[branch->depth];
		lefts[branch->depth] += branch->total;
		depth = MAX(depth, branch->depth);
		if (out->len > MAX_BYTES)
			return -1;
	}
	return depth;
}

void flame_graph__draw(GString *out, const struct profile *profile, bool standalone)
{
	g_autoptr(GString) frames = g_string_new(NULL);
	g_autofree char *total = profile__describe(profile, profile->root.total);
	int depth = -1;

	for (int64_t lightest = profile->root.total / FINEST_PART + 1; depth < 0; lightest *= 2)
		depth = draw_frames(frames, profile, lightest);
	g_string_append_printf(
		out,
		"<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"flames\" width=\"100%%\" "
		"height=\"%d\" font-family=\"sans-serif\" font-size=\"12\">\n"
		"<style>.frame{cursor:pointer}.frame rect{stroke:#fff}.frame:hover "
		"rect{stroke:#222}</style>\n"
		"<text x=\"3\" y=\"17\" font-size=\"14\">%s: %s. Click a frame to zoom.</text>\n%s",
		HEADING_HEIGHT + (depth + 1) * ROW_HEIGHT, headings[profile->kind], total,
		frames->str);
	if (standalone)
		g_string_append_printf(out, "<script><![CDATA[\n%s]]></script>\n",
		                       flame_graph_script);
	g_string_append(out, "</svg>\n");
}

bool export_flame_graph(const struct export_request *request, GError **error)
{
	AUTO(profile) *profile = profile__new(request->job, request->profile);
	g_autoptr(GString) svg = g_string_new("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");

	flame_graph__draw(svg, profile, true);
	fputs(svg->str, request->out);
	return true;
}
