/* Quick ways through one trace's large tables. */
#include "user/base/text.h"
#include "user/reports/frames.h"
#include "user/reports/job.h"
#include "user/reports/progress.h"

enum {
	FILTER_BITS = 24
};

/* Nearly every call has no stack, which a bit for each hash tells without a search. */
struct stack_index {
	GHashTable *stacks;
	uint8_t filter[1 << FILTER_BITS >> 3];
};

struct scan {
	row_visitor *visit;
	void *context;
	struct progress progress;
};

int64_t node__id_limit(struct node *node, const char *table)
{
	g_autofree char *sql = g_strdup_printf(
		"SELECT min(coalesce(max(id), 0), 2 * count(*) + 1024) FROM %s", table);
	int64_t highest = trace__value(node->trace, sql);

	return MAX(highest, 0) + 1;
}

static void visit_row(void *context, const int64_t *values)
{
	struct scan *scan = context;

	progress__step(&scan->progress);
	scan->visit(scan->context, values);
}

void node__scan(struct node *node, const char *table, const char *columns, row_visitor *visit,
                void *context)
{
	g_autofree char *last = g_strconcat("SELECT max(rowid) FROM ", table, NULL);
	g_autofree char *sql = g_strdup_printf("SELECT visit(%s) FROM %s", columns, table);
	g_autofree char *name = g_path_get_basename(trace__path(node->trace));
	g_autofree char *printable = text__printable(name);
	g_autofree char *label = text__fit(printable, 30);
	struct scan scan = { visit, context,
		             progress__begin(label, trace__value(node->trace, last)) };

	trace__scan(node->trace, sql, visit_row, &scan);
	progress__end();
}

struct frames *node__frames(struct node *node)
{
	if (!node->frames)
		node->frames = frames__new(node->trace);
	return node->frames;
}

static uint64_t key_of(int64_t thread, int64_t time_ns)
{
	return hash_words((int64_t[]){ time_ns, thread }, 2);
}

static void index_stack(void *context, const int64_t *values)
{
	struct stack_index *index = context;
	uint64_t key = key_of(values[0], values[1]), bit = key >> (64 - FILTER_BITS);

	index->filter[bit / 8] |= 1 << bit % 8;
	g_hash_table_insert(index->stacks, KEY(key), KEY(values[2]));
}

int64_t node__stack_at(struct node *node, int64_t thread, int64_t time_ns)
{
	uint64_t key = key_of(thread, time_ns), bit = key >> (64 - FILTER_BITS);

	if (!node->stacks) {
		node->stacks = g_new0(struct stack_index, 1);
		node->stacks->stacks = integer_map_new(NULL);
		trace__scan(node->trace,
		            "SELECT visit(thread.id, time_ns, stack) FROM stack_at JOIN thread "
		            "USING (tid)",
		            index_stack, node->stacks);
	}
	if (!(node->stacks->filter[bit / 8] >> bit % 8 & 1))
		return NONE;
	return (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(node->stacks->stacks, KEY(key)))
	               ?: NONE;
}

void node__forget_stacks(struct node *node)
{
	if (node->stacks)
		g_hash_table_unref(node->stacks->stacks);
	g_clear_pointer(&node->stacks, g_free);
	g_clear_pointer(&node->frames, frames__free);
}
