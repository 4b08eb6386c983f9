#include "user/capture/host.h"

#include "user/base/procfs.h"
#include "user/capture/mappings.h"
#include "user/capture/onlooker.h"
#include "user/capture/return_sites.h"
#include "user/capture/sampler.h"
#include "user/capture/stack_reader.h"

enum {
	SNAPSHOT_HZ = 997,
	LAST_STACKS_WAIT_MS = 3000,
	MAX_TEXT_BYTES = 4096,
};

struct host {
	struct programs *programs;
	const struct apis *apis;
	const struct interests *interests;
	GArray *notes;
	struct address_spaces *spaces;
	struct libraries *libraries;
	struct inspector *inspector;
	struct mappings *mappings;
	struct return_sites *return_sites;
	struct stack_reader *stacks;
	struct sampler *sampler, *snapshot_sampler;
	struct onlooker *onlooker;
	bool has_unwatched_threads;
	bool has_warned_of_descriptors;
	int64_t stacks_awaited_ns, stacks_taken_ns;
};

struct host *host__new(struct programs *programs, struct apis *apis, struct coverage *coverage,
                       GArray *notes, const struct interests *interests, GError **error)
{
	AUTO(host) *host = g_new(struct host, 1);

	*host = (struct host){ programs,
		               apis,
		               interests,
		               notes,
		               address_spaces__new(),
		               libraries__new(programs, apis, coverage, notes, interests) };
	host->inspector = inspector__new(programs, host->libraries, host->spaces, notes, interests);
	host->mappings =
		mappings__new(host->spaces, host->inspector, notes, interests->samples_all);
	host->return_sites = return_sites__new(programs, coverage, host->spaces);
	host->stacks = stack_reader__new(programs, host->spaces, error);
	return host->stacks ? g_steal_pointer(&host) : NULL;
}

void host__free(struct host *host)
{
	if (!host)
		return;
	onlooker__free(host->onlooker);
	sampler__free(host->sampler);
	sampler__free(host->snapshot_sampler);
	stack_reader__free(host->stacks);
	return_sites__free(host->return_sites);
	mappings__free(host->mappings);
	inspector__free(host->inspector);
	libraries__free(host->libraries);
	address_spaces__free(host->spaces);
	g_free(host);
}

struct libraries *host__libraries(struct host *host)
{
	return host->libraries;
}

bool host__needs_mappings(const struct host *host, const void *record, size_t size)
{
	const struct call_record *call = record;

	return call->header.type == RECORD_LIBRARY_CALL && size > sizeof(*call) &&
	       !((const struct blob *)(call + 1))->size && call->slots[SLOT_BLOB] &&
	       apis__get(host->apis, call->header.api)->variant.export->operation <= OP_NVTX_END;
}

/* With no tool loaded nothing reads an NVTX name, so its page may never have been brought in. */
static void take_with_unread_text(struct host *host, struct model *model,
                                  const struct call_record *call)
{
	size_t size = sizeof(*call) + sizeof(struct blob) + MAX_TEXT_BYTES;
	g_autofree struct call_record *copy = g_malloc0(size);
	struct blob *blob = (void *)(copy + 1);
	pid_t pid = (pid_t)call->header.pid;
	uint64_t address = call->slots[SLOT_BLOB];

	*copy = *call;
	mappings__settle(host->mappings, (int64_t)call->start_ns);
	if (address_spaces__read_constant(host->spaces, pid, address, blob->bytes,
	                                  MAX_TEXT_BYTES - sizeof(gunichar)))
		blob->size = MAX_TEXT_BYTES;
	model__take(model, copy, size);
}

static void take_library_call(struct host *host, struct model *model,
                              const struct call_record *call, size_t size)
{
	enum operation operation =
		apis__get(host->apis, call->header.api)->variant.export->operation;

	if (operation == OP_PROBE && call->header.flags & CALL_HAS_NO_EXIT_SITE)
		return_sites__note_entry(host->return_sites, call);
	if (host__needs_mappings(host, call, size))
		take_with_unread_text(host, model, call);
	else
		model__take(model, call, size);
}

void host__take(struct host *host, struct model *model, const void *record, size_t size)
{
	enum record_type type = ((const struct record_header *)record)->type;

	if (type == RECORD_LIBRARY_CALL) {
		take_library_call(host, model, record, size);
		return;
	}
	if (type >= RECORD_PROCESS_FOUND && type <= RECORD_EXIT) {
		mappings__note_process(host->mappings, record);
		host->has_unwatched_threads |= type == RECORD_PROCESS_FOUND;
	}
	model__take(model, record, size);
}

void host__note_file(struct host *host, const struct mapped_file *file)
{
	mappings__note_file(host->mappings, file);
}

static void watch_threads(struct host *host)
{
	if (host->has_unwatched_threads && host->programs->skeleton->bss->recording) {
		programs__visit_tasks(host->programs->skeleton->progs.watch_threads);
		host->has_unwatched_threads = false;
	}
}

static void take_stacks(struct host *host, struct model *model)
{
	host->stacks_taken_ns = stack_reader__unwound_until(host->stacks);
	for (struct stack *stack; (stack = stack_reader__take(host->stacks)); stack__free(stack)) {
		if (stack->is_strangers)
			mappings__note_stranger(host->mappings, stack->pid);
		model__take_stack(model, stack);
	}
}

static void warn_of_descriptors(struct host *host)
{
	if (host->has_warned_of_descriptors || !address_spaces__have_run_out(host->spaces))
		return;
	host->has_warned_of_descriptors = true;
	notes__add(host->notes, (struct note){ NOTE_WARNING, "few_descriptors" },
	           "the job runs code from more files than we may open, so some stacks are "
	           "cut off and some libraries unprobed: raise ulimit -Hn");
}

void host__settle(struct host *host, struct model *model, int64_t time_ns)
{
	watch_threads(host);
	mappings__settle(host->mappings, time_ns);
	warn_of_descriptors(host);
	inspector__work(host->inspector);
	stack_reader__advance(host->stacks, time_ns);
	take_stacks(host, model);
}

int host__fd(const struct host *host)
{
	return inspector__fd(host->inspector);
}

bool host__reads_files(const struct host *host)
{
	return inspector__is_busy(host->inspector, false);
}

bool host__reads_urgent_files(const struct host *host)
{
	return inspector__is_busy(host->inspector, true);
}

bool host__takes_snapshot(const struct host *host)
{
	return host->onlooker && onlooker__is_hurrying(host->onlooker);
}

void host__await_stacks(struct host *host)
{
	host->stacks_awaited_ns = now_ns();
}

bool host__owes_stacks(const struct host *host)
{
	return host->stacks_taken_ns < host->stacks_awaited_ns;
}

void host__start(struct host *host)
{
	g_autoptr(GError) error = NULL;

	watch_threads(host);
	if (host->interests->sample_hz)
		host->sampler = sampler__new(host->programs, host->interests->sample_hz,
		                             STACK_OF_SAMPLE, &error);
	if (error)
		notes__add(host->notes, (struct note){ NOTE_WARNING, "no_samples" },
		           "no CPU samples: %s", error->message);
	host->onlooker = onlooker__start(host->programs, host->interests->sched);
	if (!host->onlooker)
		notes__add(host->notes, (struct note){ NOTE_WARNING, "no_wait_stacks" },
		           "waiting threads have no stacks: that needs Linux 5.18");
}

void host__begin_snapshot(struct host *host, struct model *model, const char *moment)
{
	int64_t now = now_ns();

	model__begin_snapshot(model, moment);
	host->programs->skeleton->bss->snapshot_ns = now;
	programs__visit_tasks(host->programs->skeleton->progs.snapshot_states);
	host->snapshot_sampler = sampler__new(host->programs, SNAPSHOT_HZ, STACK_OF_SNAPSHOT, NULL);
	if (host->onlooker)
		onlooker__hurry(host->onlooker);
}

void host__end_snapshot(struct host *host)
{
	g_clear_pointer(&host->snapshot_sampler, sampler__free);
	host->programs->skeleton->bss->snapshot_ns = 0;
}

void host__stop(struct host *host)
{
	g_clear_pointer(&host->onlooker, onlooker__free);
	programs__visit_tasks(host->programs->skeleton->progs.end_turns);
	libraries__report(host->libraries);
}

void host__finish(struct host *host, struct model *model)
{
	int64_t dropped =
		stack_reader__finish(host->stacks, now_ns() + LAST_STACKS_WAIT_MS * NS_PER_MS);

	host->programs->skeleton->bss->lost_stacks += dropped;
	take_stacks(host, model);
}
