#include "user/reports/profile.h"

#include "user/base/text.h"
#include "user/reports/call_groups.h"

const char *const profile_kinds[] = { "cpu", "waits", "launches", NULL };

#define PROCESS_LABEL "coalesce(process.name, 'process') || coalesce(' rank ' || rank, '')"

/* Each gives a process, a stack, a weight, and a leaf or NULL. */
static const char *const queries[] = {
	[PROFILE_CPU] =
		"SELECT iif(process ISNULL, text, " PROCESS_LABEL
		"), stack, n, NULL FROM (SELECT process, iif(process ISNULL, name, NULL) AS label, "
		"stack, count(*) AS n  FROM sample WHERE selected(process, time_ns) GROUP BY 1, 2, "
		"3) LEFT JOIN process ON process.id = process LEFT JOIN label ON label.id = label",
	[PROFILE_WAITS] =
		"SELECT " PROCESS_LABEL
		", stack, ns, coalesce(text, 'blocked') FROM (SELECT process, reason, "
		"sum(duration_ns) AS ns,   (SELECT stack FROM stack_at WHERE time_ns = start_ns "
		"AND tid = thread.tid) AS stack  FROM thread_state CROSS JOIN thread ON thread.id "
		"= thread  WHERE state = 2 AND selected(process, start_ns) GROUP BY 1, 2, 4) JOIN "
		"process ON process.id = process LEFT JOIN label ON label.id = reason",
};

static guint hash_branch(const void *key)
{
	const struct branch *branch = key;

	return hash_words((const void *[]){ branch->parent, branch->frame.label }, 2) >> 32;
}

static gboolean are_equal(const void *left, const void *right)
{
	const struct branch *a = left, *b = right;

	return a->parent == b->parent && a->frame.label == b->frame.label;
}

static const char *keep(struct profile *profile, const char *text)
{
	return text ? g_string_chunk_insert_const(profile->texts, text) : NULL;
}

static struct branch *descend(struct profile *profile, struct branch *parent,
                              const struct frame *frame, int64_t weight)
{
	struct branch wanted = { *frame, .parent = parent, .depth = parent->depth + 1 };

	wanted.frame.label = keep(profile, frame->label);

	struct branch *branch = g_hash_table_lookup(profile->branches, &wanted);

	if (!branch) {
		branch = g_memdup2(&wanted, sizeof(wanted));
		branch->frame.function = keep(profile, frame->function);
		branch->frame.module = keep(profile, frame->module);
		branch->frame.file = keep(profile, frame->file);
		g_hash_table_add(profile->branches, branch);
	}
	branch->total += weight;
	return branch;
}

static struct branch *descend_to(struct profile *profile, struct branch *parent, const char *label,
                                 int64_t weight)
{
	return descend(profile, parent,
	               &(struct frame){ .label = label ?: "?", .line = NONE, .kind = FRAME_MARKER },
	               weight);
}

static void add(struct profile *profile, const struct job *job, struct node *node,
                const char *process, int64_t stack, int64_t weight, const char *leaf)
{
	g_autoptr(GPtrArray) frames = frames__of(node__frames(node), stack);
	struct branch *branch = &profile->root;

	if (weight <= 0 || weight > INT64_MAX / 2 - branch->total)
		return;
	branch->total += weight;
	if (job->nodes->len > 1)
		branch = descend_to(profile, branch, node->host, weight);
	branch = descend_to(profile, branch, process, weight);
	if (!frames->len)
		branch = descend_to(profile, branch, "[no stack]", weight);
	for (guint i = frames->len; i--;)
		branch = descend(profile, branch, frames->pdata[i], weight);
	(leaf ? descend_to(profile, branch, leaf, weight) : branch)->own += weight;
}

/* The launches of one kernel in one process. */
struct launched {
	char *process, *kernel;
	int64_t process_id, launches;
	GArray *stacks;
};

struct launch_scan {
	struct node *node;
	GPtrArray *by_shape;
};

static void launched__free(struct launched *launched)
{
	g_free(launched->process);
	g_free(launched->kernel);
	g_array_unref(launched->stacks);
	g_free(launched);
}

static void visit_launch(void *context, const int64_t *values)
{
	struct launch_scan *scan = context;
	struct launched *launched = item_at(scan->by_shape, values[0]);

	if (!launched || !node__selects(scan->node, launched->process_id, values[1]))
		return;

	int64_t stack = node__stack_at(scan->node, values[2], values[1]);

	launched->launches++;
	if (stack != NONE)
		g_array_append_val(launched->stacks, stack);
}

static void share_out(struct profile *profile, const struct job *job, struct node *node,
                      struct launched *launched)
{
	const int64_t *stacks = (const void *)launched->stacks->data;
	int64_t count = launched->stacks->len, given = 0;

	g_array_sort(launched->stacks, compare_numbers);
	for (int64_t i = 1; i <= count; i++) {
		int64_t due = launched->launches * i / count;

		if (i < count && stacks[i] == stacks[i - 1])
			continue;
		add(profile, job, node, launched->process, stacks[i - 1], due - given,
		    launched->kernel);
		given = due;
	}
	add(profile, job, node, launched->process, NONE, launched->launches - given,
	    launched->kernel);
}

static void add_launches(struct profile *profile, const struct job *job, struct node *node)
{
	g_autoptr(GHashTable) all = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
	                                                  (GDestroyNotify)launched__free);
	g_autoptr(GPtrArray) by_shape = g_ptr_array_new();

	g_ptr_array_set_size(by_shape, (int)node__id_limit(node, "shape"));
	FOR_EACH_ROW(row, node->trace,
	             "SELECT shape.id, process, " PROCESS_LABEL
	             ", iif(graph, '(graph launch)', " KERNEL_LABEL ") FROM shape"
	             " JOIN api ON api.id = api JOIN process ON process.id = process" KERNEL_JOINS(
			     "shape") " WHERE kind IN ('launch', 'graph launch') AND result IS 0 "
	                              "AND captured IS NOT 1") {
		char *key =
			g_strdup_printf("%" PRId64 " %s", row__number(row, 1), row__text(row, 3));
		struct launched *launched = g_hash_table_lookup(all, key);

		if (launched) {
			g_free(key);
		} else {
			launched = g_new(struct launched, 1);
			*launched = (struct launched){ g_strdup(row__text(row, 2)),
				                       g_strdup(row__text(row, 3)),
				                       row__number(row, 1), 0, ARRAY_OF(int64_t) };
			g_hash_table_insert(all, key, launched);
		}
		if ((uint64_t)row__number(row, 0) < by_shape->len)
			by_shape->pdata[row__number(row, 0)] = launched;
	}
	node__scan(node, "call", "shape, time_ns, thread", visit_launch,
	           &(struct launch_scan){ node, by_shape });
	FOR_EACH_VALUE(struct launched, launched, all)
		share_out(profile, job, node, launched);
}

static int lightest_first(const void *left, const void *right)
{
	const struct branch *a = *(struct branch *const *)left, *b = *(struct branch *const *)right;

	return compare_numbers(&a->total, &b->total) ?: strcmp(b->frame.label, a->frame.label);
}

static void link_branches(struct profile *profile)
{
	g_autoptr(GPtrArray) all = g_ptr_array_new();

	FOR_EACH_VALUE(struct branch, branch, profile->branches)
		g_ptr_array_add(all, branch);
	g_ptr_array_sort(all, lightest_first);
	for (guint i = 0; i < all->len; i++) {
		struct branch *branch = all->pdata[i];

		branch->next = branch->parent->first_child;
		branch->parent->first_child = branch;
	}
}

struct profile *profile__new(struct job *job, enum profile_kind kind)
{
	struct profile *profile = g_new(struct profile, 1);

	*profile = (struct profile){ kind,
		                     { { .label = "all", .kind = FRAME_MARKER } },
		                     g_hash_table_new_full(hash_branch, are_equal, g_free, NULL),
		                     g_string_chunk_new(4096) };
	FOR_EACH_NODE(node, job) {
		if (kind == PROFILE_LAUNCHES)
			add_launches(profile, job, node);
		else
			FOR_EACH_ROW(row, node->trace, queries[kind])
				add(profile, job, node, row__text(row, 0), row__number(row, 1),
				    row__number(row, 2), row__text(row, 3));
	}
	link_branches(profile);
	return profile;
}

void profile__free(struct profile *profile)
{
	if (!profile)
		return;
	g_hash_table_unref(profile->branches);
	g_string_chunk_free(profile->texts);
	g_free(profile);
}

const struct branch *branch__next(const struct branch *branch, bool skip_children)
{
	if (branch->first_child && !skip_children)
		return branch->first_child;
	while (branch && !branch->next)
		branch = branch->parent;
	return branch ? branch->next : NULL;
}

char *profile__describe(const struct profile *profile, int64_t weight)
{
	g_autofree char *count = text__count(weight);

	return profile->kind == PROFILE_WAITS
	               ? text__duration(weight)
	               : g_strconcat(count, profile->kind == PROFILE_CPU ? " samples" : " launches",
	                             NULL);
}
