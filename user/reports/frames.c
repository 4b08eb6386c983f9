#include "user/reports/frames.h"

struct frames {
	GHashTable *by_id;
	GStringChunk *texts;
	struct row stack; /* a query that is run again for each */
};

static const char *base_name(const char *path)
{
	return path && strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

static const char *keep(struct frames *frames, const char *text)
{
	return text ? g_string_chunk_insert_const(frames->texts, text) : NULL;
}

static char *label_of(const struct frame *frame)
{
	if (frame->kind == FRAME_PYTHON && frame->file && frame->line != NONE)
		return g_strdup_printf("%s (%s:%" PRId64 ")", frame->function ?: "?",
		                       base_name(frame->file), frame->line);
	if (frame->function || frame->kind == FRAME_KERNEL)
		return g_strdup(frame->function ?: "[kernel]");
	return g_strdup_printf("[%s]", base_name(frame->module) ?: "unknown");
}

struct frames *frames__new(struct trace *trace)
{
	struct frames *frames = g_new(struct frames, 1);

	*frames = (struct frames){ integer_map_new(g_free), g_string_chunk_new(4096),
		                   trace__query(trace,
		                                "SELECT locations FROM stack WHERE id = :stack") };
	FOR_EACH_ROW(row, trace,
	             "SELECT id, function, module, file, line, CASE kind WHEN 'python' THEN 1"
	             " WHEN 'kernel' THEN 2 WHEN 'marker' THEN 3 ELSE 0 END FROM location") {
		struct frame frame = { row__number(row, 0),
			               NULL,
			               keep(frames, row__text(row, 1)),
			               keep(frames, row__text(row, 2)),
			               keep(frames, row__text(row, 3)),
			               row__number(row, 4),
			               row__number(row, 5) };
		g_autofree char *label = label_of(&frame);

		frame.label = keep(frames, label);
		g_hash_table_insert(frames->by_id, KEY(frame.id), g_memdup2(&frame, sizeof(frame)));
	}
	return frames;
}

void frames__free(struct frames *frames)
{
	if (!frames)
		return;
	row__close(&frames->stack);
	g_hash_table_unref(frames->by_id);
	g_string_chunk_free(frames->texts);
	g_free(frames);
}

static bool is_of_module(const struct frame *frame, const char *const *prefixes)
{
	for (; frame->module && *prefixes; prefixes++)
		if (g_str_has_prefix(base_name(frame->module), *prefixes))
			return true;
	return false;
}

GPtrArray *frames__of(struct frames *frames, int64_t stack)
{
	static const char *const interpreter[] = { "python", "libpython", NULL };
	GPtrArray *list = g_ptr_array_new();
	const struct frame *last = NULL;
	bool is_under_python = false;

	row__restart(&frames->stack, stack);
	for (const char *at = row__next(&frames->stack) ? row__text(&frames->stack, 0) : NULL;
	     at && *at && *at != ']';) {
		const struct frame *frame =
			g_hash_table_lookup(frames->by_id, KEY(strtoll(at + 1, (char **)&at, 10)));

		if (!frame || (frame == last && !frame->function) ||
		    (is_under_python && is_of_module(frame, interpreter)))
			continue;
		is_under_python |= frame->kind == FRAME_PYTHON;
		g_ptr_array_add(list, (void *)(last = frame));
	}
	return list;
}

bool stack__mentions(const GPtrArray *stack, const char *const *prefixes)
{
	for (guint i = 0; i < stack->len; i++) {
		const char *function = ((const struct frame *)stack->pdata[i])->function;

		for (const char *const *prefix = prefixes; function && *prefix; prefix++)
			if (g_str_has_prefix(function, *prefix))
				return true;
	}
	return false;
}

/* The higher, the likelier that it is code which the user can change. */
static int ownership(const struct frame *frame)
{
	static const char *const system[] = { "libc.so",    "libc-",    "libcuda.so", "libcudart",
		                              "libpthread", "ld-linux", "[vdso]",     NULL };

	if (frame->kind == FRAME_PYTHON)
		return !frame->file || strstr(frame->file, "/lib/python") ||
		                       g_str_has_prefix(frame->file, "<frozen")
		               ? 3
		               : 4;
	if (frame->kind != FRAME_NATIVE)
		return 0;
	return is_of_module(frame, system) ? 1 : 2;
}

GStrv stack__own_code(const GPtrArray *stack, guint limit)
{
	g_autoptr(GStrvBuilder) lines = g_strv_builder_new();
	int best = 1;

	for (guint i = 0; i < stack->len; i++)
		best = MAX(best, ownership(stack->pdata[i]));
	for (guint i = 0; i < stack->len && limit; i++) {
		const struct frame *frame = stack->pdata[i];

		if (ownership(frame) != best)
			continue;

		g_autofree char *line =
			frame->file && frame->line != NONE
				? g_strdup_printf("%s:%" PRId64 " in %s", frame->file, frame->line,
		                                  frame->function ?: "?")
				: g_strdup(frame->label);

		g_strv_builder_add(lines, line);
		limit--;
	}
	return g_strv_builder_end(lines);
}
