#include "user/explain/explanation.h"

#include "user/reports/frames.h"

enum {
	CODE_LINES = 6,
	MAX_THREADS = 512,
};

GStrv node__code(struct node *node, int64_t stack)
{
	g_autoptr(GPtrArray) frames = frames__of(node__frames(node), stack);

	return stack__own_code(frames, CODE_LINES);
}

char *explanation__who(const struct explanation *explanation, const struct node *node, int64_t pid,
                       int64_t rank)
{
	bool has_hosts = explanation->job->nodes->len > 1;
	g_autofree char *process =
		g_strdup_printf("process %" PRId64 "%s%s", pid, has_hosts ? " on " : "",
	                        has_hosts ? node->host : "");

	return rank == NONE ? g_steal_pointer(&process)
	                    : g_strdup_printf("rank %" PRId64 " (%s)", rank, process);
}

static void finding__clear(void *item)
{
	struct finding *finding = item;

	g_free(finding->who);
	g_free(finding->evidence);
	g_strfreev(finding->code);
}

void explanation__add(struct explanation *explanation, enum cause cause, int64_t lost_ns, char *who,
                      GStrv code, char *evidence)
{
	struct finding fresh = { cause, lost_ns, lost_ns, 1, who, evidence, code };

	FOR_EACH_ITEM(struct finding, finding, explanation->findings) {
		if (finding->cause != cause)
			continue;

		struct finding lesser = fresh;
		int64_t total_ns =
			lost_ns == NONE ? finding->lost_ns : MAX(finding->lost_ns, 0) + lost_ns;
		int processes = finding->processes + 1;

		if (lost_ns > finding->worst_ns) {
			lesser = *finding;
			*finding = fresh;
		}
		finding->lost_ns = total_ns;
		finding->processes = processes;
		finding__clear(&lesser);
		return;
	}
	g_array_append_val(explanation->findings, fresh);
}

static void thread_split__free(struct thread_split *split)
{
	g_free(split->who);
	g_free(split->name);
	g_free(split);
}

static int busiest_first(const void *left, const void *right)
{
	return compare_numbers(&(*(struct thread_split *const *)right)->launches,
	                       &(*(struct thread_split *const *)left)->launches);
}

static void add_split(struct explanation *explanation, struct timeline *timeline, struct lane *lane)
{
	struct thread_split *split = g_new(struct thread_split, 1);

	*split = (struct thread_split){ explanation__who(explanation, timeline->node,
		                                         lane->feeder->pid, lane->feeder->rank),
		                        g_strdup(lane->name),
		                        timeline->node->host,
		                        lane->feeder->pid,
		                        lane->feeder->rank,
		                        lane->tid,
		                        lane->launches };
	timeline__credit(timeline, lane, SHARE_COMPUTING, lane->life, 1);
	for (int bin = 0; bin < BINS; bin++) {
		int64_t *shares =
			memcpy(split->bins[bin], lane->bins[bin], sizeof(split->bins[bin]));

		for (int share = 0; share < SHARES; share++)
			shares[SHARE_COMPUTING] -= share == SHARE_COMPUTING ? 0 : shares[share];
		for (int share = 0; share < SHARES; share++)
			split->ns[share] += shares[share] = MAX(shares[share], 0);
	}
	g_ptr_array_add(explanation->threads, split);
	if (explanation->threads->len == 2 * MAX_THREADS) {
		g_ptr_array_sort(explanation->threads, busiest_first);
		g_ptr_array_set_size(explanation->threads, MAX_THREADS);
	}
}

static void read_node(struct explanation *explanation, struct node *node, int64_t from_ns)
{
	AUTO(timeline) *timeline = timeline__new(
		node, (struct stretch){ from_ns - node->shift_ns,
	                                from_ns - node->shift_ns + explanation->length_ns });

	FOR_EACH_PRESENT(struct feeder, feeder, timeline->feeders) {
		peers__add(explanation, timeline, feeder,
		           losses__find(explanation, timeline, feeder));
		stalls__find(explanation, timeline, feeder);
	}
	FOR_EACH_PRESENT(struct lane, lane, timeline->lanes)
		if (lane->launches)
			add_split(explanation, timeline, lane);
	faults__find(explanation, timeline);
	node__forget_stacks(node);
}

static int by_rank(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;

	if (MIN(a->cause, b->cause) <= CAUSE_FAILED_WORK || a->lost_ns == b->lost_ns)
		return (int)a->cause - (int)b->cause;
	return compare_numbers(&b->lost_ns, &a->lost_ns);
}

static void stall__clear(void *item)
{
	struct stall *stall = item;

	g_free(stall->who);
	g_free(stall->state);
	g_strfreev(stall->code);
}

static void peer__clear(void *item)
{
	struct peer *peer = item;

	g_free(peer->who);
	g_free(peer->place);
	g_strfreev(peer->code);
	g_strfreev(peer->gap_code);
}

struct explanation *explanation__new(struct job *job)
{
	struct explanation *explanation = g_new(struct explanation, 1);
	int64_t from_ns = INT64_MAX, to_ns = 0;

	FOR_EACH_NODE(node, job) {
		from_ns = MIN(from_ns, node__since_ns(node) + node->shift_ns);
		to_ns = MAX(to_ns, node__until_ns(node) + node->shift_ns);
	}
	*explanation = (struct explanation){ job,
		                             MAX(to_ns - from_ns, 0),
		                             0,
		                             g_ptr_array_new_with_free_func(
						     (GDestroyNotify)thread_split__free),
		                             ARRAY_OF(struct finding),
		                             ARRAY_OF(struct stall),
		                             ARRAY_OF(struct peer) };
	g_array_set_clear_func(explanation->findings, finding__clear);
	g_array_set_clear_func(explanation->stalls, stall__clear);
	g_array_set_clear_func(explanation->peers, peer__clear);
	FOR_EACH_NODE(node, job)
		read_node(explanation, node, from_ns);
	peers__compare(explanation);
	g_array_sort(explanation->findings, by_rank);
	g_ptr_array_sort(explanation->threads, busiest_first);
	return explanation;
}

void explanation__free(struct explanation *explanation)
{
	if (!explanation)
		return;
	g_ptr_array_unref(explanation->threads);
	g_array_unref(explanation->findings);
	g_array_unref(explanation->stalls);
	g_array_unref(explanation->peers);
	g_free(explanation);
}
