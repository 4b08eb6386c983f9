#include "user/meter/totals.h"

#include "user/base/procfs.h"

#include <bpf/bpf.h>

enum {
	BATCH_BYTES = 120 << 10, /* below the size at which malloc turns to mmap */
	MAX_NAME_BYTES = 64 << 10,
};

typedef bool entry_visitor(void *context, const void *key, const void *value);

/* A batch is whole buckets, so entries that come and go meanwhile do not disturb the rest. */
static void visit_entries(const struct bpf_map *map, entry_visitor *visit, void *context)
{
	size_t key_size = bpf_map__key_size(map), value_size = bpf_map__value_size(map);
	uint32_t room = BATCH_BYTES / MAX(key_size, value_size), bucket = 0;
	g_autofree char *keys = g_malloc(room * key_size);
	g_autofree char *values = g_malloc(room * value_size);

	for (int failure = 0; !failure;) {
		uint32_t count = room;

		failure = bpf_map_lookup_batch(bpf_map__fd(map), &bucket, &bucket, keys, values,
		                               &count, NULL);
		for (uint32_t i = 0; (!failure || failure == -ENOENT) && i < count; i++)
			if (!visit(context, keys + i * key_size, values + i * value_size))
				bpf_map_delete_elem(bpf_map__fd(map), keys + i * key_size);
	}
}

struct visit {
	totals_visitor *of_process;
	tally_visitor *of_tally;
	void *context;
};

static bool visit_process(void *context, const void *key, const void *value)
{
	const struct visit *visit = context;

	if (((const struct process_totals *)value)->id)
		visit->of_process(visit->context, *(const pid_t *)key, value);
	return true;
}

static bool visit_tally(void *context, const void *key, const void *value)
{
	const struct visit *visit = context;

	return visit->of_tally(visit->context, key, *(const uint64_t *)value);
}

void totals__visit_processes(struct programs *programs, totals_visitor *visit, void *context)
{
	visit_entries(programs->skeleton->maps.totals, visit_process,
	              &(struct visit){ visit, NULL, context });
}

void totals__drop_process(struct programs *programs, pid_t pid)
{
	bpf_map_delete_elem(bpf_map__fd(programs->skeleton->maps.totals), &pid);
	bpf_map_delete_elem(bpf_map__fd(programs->skeleton->maps.selected), &pid);
}

void totals__visit_tallies(struct programs *programs, tally_visitor *visit, void *context)
{
	visit_entries(programs->skeleton->maps.tallies, visit_tally,
	              &(struct visit){ NULL, visit, context });
}

void totals__visit_allocations(struct programs *programs, tally_visitor *visit, void *context)
{
	visit_entries(programs->skeleton->maps.allocations, visit_tally,
	              &(struct visit){ NULL, visit, context });
}

char *totals__kernel_name(struct programs *programs, pid_t pid, const struct tally_key *key)
{
	struct kernel_name name;

	if (bpf_map_lookup_elem(bpf_map__fd(programs->skeleton->maps.kernel_names), key, &name) ||
	    !name.address)
		return NULL;

	size_t kept = strnlen(name.text, sizeof(name.text));

	if (kept < sizeof(name.text) - 1)
		return g_strdup(name.text);

	/* The caller's copy of a long name may be gone, or be another name by now. */
	g_autofree char *whole = g_malloc(MAX_NAME_BYTES);
	ssize_t got = procfs__read_memory(pid, name.address, whole, MAX_NAME_BYTES);

	return got > (ssize_t)kept && memchr(whole, 0, got) && !memcmp(whole, name.text, kept)
	               ? g_strdup(whole)
	               : NULL;
}

int64_t totals__epoch(struct programs *programs, pid_t pid)
{
	struct process_totals totals;

	return bpf_map_lookup_elem(bpf_map__fd(programs->skeleton->maps.totals), &pid, &totals)
	               ? -1
	               : (int64_t)totals.epoch;
}

GArray *totals__threads(struct programs *programs)
{
	return programs__list(programs->skeleton->progs.list_thread_times,
	                      sizeof(struct thread_times));
}

struct machine_totals totals__of_machine(const struct programs *programs)
{
	const struct gpbpf__bss *kernel = programs->skeleton->bss;
	struct machine_totals totals = { .ended_entries = kernel->ended_entries,
		                         .processes_begun = kernel->last_process_id,
		                         .losses =
		                                 kernel->lost_tallies + kernel->refused_processes };

	memcpy(totals.ended_calls, kernel->ended_calls, sizeof(totals.ended_calls));
	return totals;
}

void totals__set_private_families(struct programs *programs, uint64_t process, uint32_t families)
{
	int map = bpf_map__fd(programs->skeleton->maps.private_links);

	if (families)
		bpf_map_update_elem(map, &process, &families, BPF_ANY);
	else
		bpf_map_delete_elem(map, &process);
}
