#include "user/reports/state_totals.h"

struct reading {
	struct state_totals *totals;
	struct node *node;
	GHashTable *threads; /* by id */
	GHashTable *labels;  /* by id */
	GHashTable *groups;  /* by reason and state */
};

static void thread_totals__free(void *thread)
{
	g_free(((struct thread_totals *)thread)->name);
	g_free(thread);
}

static struct group *group_of(struct reading *reading, int64_t state, int64_t reason)
{
	void *key = KEY((uint64_t)MAX(reason, 0) << 2 | state);
	struct group *group = g_hash_table_lookup(reading->groups, key);

	if (!group) {
		g_autofree char *name =
			g_strjoin("\t", state == STATE_RUNNABLE ? "runnable" : "blocked",
		                  g_hash_table_lookup(reading->labels, KEY(reason)), NULL);

		g_hash_table_insert(reading->groups, key,
		                    group = groups__get(reading->totals->waits, name));
	}
	return group;
}

static void take_state(void *context, const int64_t *values)
{
	struct reading *reading = context;
	struct thread_totals *thread = g_hash_table_lookup(reading->threads, KEY(values[2]));
	int64_t start_ns = MAX(values[0], node__since_ns(reading->node)), end_ns, state = values[3];

	if (!thread || (uint64_t)state > STATE_BLOCKED ||
	    __builtin_add_overflow(values[0], values[1], &end_ns))
		return;
	end_ns = MIN(end_ns, node__until_ns(reading->node));
	if (start_ns >= end_ns || !node__selects(reading->node, thread->process, start_ns))
		return;
	if (__builtin_add_overflow(thread->time_ns[state], end_ns - start_ns,
	                           &thread->time_ns[state]))
		thread->time_ns[state] = INT64_MAX;
	thread->turns += state == STATE_RUNNING;
	if (state != STATE_RUNNING) {
		struct group *group = group_of(reading, state, values[4]);

		group->calls++;
		distribution__add(&group->values, end_ns - start_ns);
	}
}

static void read_node(struct state_totals *totals, struct node *node, bool only_callers)
{
	g_autoptr(GHashTable) threads = integer_map_new(NULL);
	g_autoptr(GHashTable) labels = integer_map_new(g_free);
	g_autoptr(GHashTable) groups = integer_map_new(NULL);

	trace__bind(node->trace, "only_callers", only_callers);
	FOR_EACH_ROW(row, node->trace,
	             "SELECT id, process, pid, tid, name FROM thread WHERE NOT :only_callers OR id "
	             "IN (SELECT thread FROM call)") {
		struct thread_totals thread = { node, row__number(row, 1), row__number(row, 2),
			                        row__number(row, 3), g_strdup(row__text(row, 4)) };

		g_ptr_array_add(totals->threads, g_memdup2(&thread, sizeof(thread)));
		g_hash_table_insert(threads, KEY(row__number(row, 0)),
		                    totals->threads->pdata[totals->threads->len - 1]);
	}
	FOR_EACH_ROW(row, node->trace, "SELECT id, text FROM label")
		g_hash_table_insert(labels, KEY(row__number(row, 0)), g_strdup(row__text(row, 1)));
	node__scan(node, "thread_state", "start_ns, duration_ns, thread, state, reason", take_state,
	           &(struct reading){ totals, node, threads, labels, groups });
}

struct state_totals *state_totals__read(struct job *job, bool only_callers)
{
	struct state_totals *totals = g_new(struct state_totals, 1);

	*totals = (struct state_totals){ g_ptr_array_new_with_free_func(thread_totals__free),
		                         groups__new() };
	FOR_EACH_NODE(node, job)
		read_node(totals, node, only_callers);
	return totals;
}

void state_totals__free(struct state_totals *totals)
{
	g_ptr_array_unref(totals->threads);
	g_hash_table_unref(totals->waits);
	g_free(totals);
}
