/* A line for each stack: its frames from the outermost, with semicolons between, and its weight. */
#include "user/base/text.h"
#include "user/exports/export.h"

bool export_folded(const struct export_request *request, GError **error)
{
	AUTO(profile) *profile = profile__new(request->job, request->profile);
	g_autoptr(GString) line = g_string_new(NULL);
	g_autoptr(GArray) lengths = ARRAY_OF(size_t);

	for (const struct branch *branch = &profile->root;
	     (branch = branch__next(branch, false));) {
		g_autofree char *label = text__printable(branch->frame.label);

		g_array_set_size(lengths, branch->depth + 1);
		g_string_truncate(line, g_array_index(lengths, size_t, branch->depth - 1));
		g_string_append(g_string_append(line, line->len ? ";" : ""),
		                g_strdelimit(label, ";", ':'));
		g_array_index(lengths, size_t, branch->depth) = line->len;
		if (branch->own)
			fprintf(request->out, "%s %" PRId64 "\n", line->str, branch->own);
	}
	return true;
}
