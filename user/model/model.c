#include "user/model/calls.h"
#include "user/model/contexts.h"
#include "user/model/gpu_times.h"
#include "user/model/kernels.h"
#include "user/model/name_searcher.h"
#include "user/model/omissions.h"
#include "user/model/processes.h"
#include "user/model/ranges.h"
#include "user/model/shapes.h"
#include "user/model/silence.h"
#include "user/model/streams.h"
#include "user/model/turns.h"

enum {
	LAST_NAMES_WAIT_MS = 300
};

struct model *model__new(struct writer *writer, const struct apis *apis,
                         struct model_options options)
{
	struct model *model = g_new(struct model, 1);

	*model = (struct model){
		.writer = writer,
		.apis = apis,
		.options = options,
		.by_pid = integer_map_new(NULL),
		.by_id = integer_map_new(process__free),
		.shapes = shapes__new(writer, apis),
		.names = interner__new(writer, TABLE_NAME),
		.labels = interner__new(writer, TABLE_LABEL),
		.stacks = interner__new(writer, TABLE_STACK),
		.searcher = name_searcher__new(),
		.omissions = omissions__new(model),
	};
	return model;
}

void model__free(struct model *model)
{
	if (!model)
		return;
	name_searcher__free(model->searcher);
	g_queue_clear(&model->ended);
	g_hash_table_unref(model->by_pid);
	g_hash_table_unref(model->by_id);
	shapes__free(model->shapes);
	interner__free(model->names);
	interner__free(model->labels);
	interner__free(model->stacks);
	omissions__free(model->omissions);
	g_free(model->delegation);
	for (int kind = 0; kind < TRIGGER_KINDS; kind++)
		g_free(model->triggers[kind].reason);
	g_free(model);
}

void model__start(struct model *model, int64_t time_ns)
{
	model->start_ns = time_ns;
	writer__set_number(model->writer, "start_ns", time_ns);
	writer__set_number(model->writer, "start_wall_ns",
	                   time_ns + (clock_ns(CLOCK_REALTIME) - now_ns()));
	writer__set_text(model->writer, "host", g_get_host_name());
}

int64_t model__start_ns(const struct model *model)
{
	return model->start_ns;
}

void model__begin_snapshot(struct model *model, const char *moment)
{
	model->snapshot_moment = moment;
}

static void take_library_call(struct thread *thread, const struct call_record *record, size_t size)
{
	const struct blob *blob = (const void *)(record + 1);
	struct library_call call = { thread,
		                     apis__get(thread->process->model->apis, record->header.api),
		                     record };

	if (size > sizeof(*record) && blob->size) {
		call.blob = blob->bytes;
		call.blob_size = blob->size;
	}
	if (call.api->variant.export->operation == OP_GPU_NOTES)
		gpu_times__take(process__cuda(thread->process)->gpu_times, thread,
		                record->slots[SLOT_SUBJECT], call.blob, call.blob_size);
	else
		ranges__take(&call);
}

void model__take(struct model *model, const void *record, size_t size)
{
	const struct record_header *header = record;

	if (header->type >= RECORD_PROCESS_FOUND && header->type <= RECORD_EXIT) {
		processes__take(model, record);
		return;
	}
	if (header->type == RECORD_THREAD_EXIT) {
		processes__end_thread(model, header);
		return;
	}

	struct thread *thread = processes__thread(model, header);

	switch (header->type) {
	case RECORD_CALL:
		calls__take(thread, record, size);
		break;
	case RECORD_LATE_FAILURE:
		calls__take_late_failure(thread, record);
		break;
	case RECORD_LOSS:
		calls__take_loss(thread, record);
		break;
	case RECORD_LIBRARY_CALL:
		take_library_call(thread, record, size);
		break;
	case RECORD_TURN:
		turns__take(thread, record);
		break;
	case RECORD_SNAPSHOT:
		turns__take_snapshot(thread, record);
		break;
	default:
		turns__take_syscall(thread, record);
	}
}

static void learn_names(struct model *model, int64_t wait_until_ns)
{
	for (struct name_request *request;
	     (request = name_searcher__take(model->searcher, wait_until_ns));) {
		struct process *process = g_hash_table_lookup(model->by_id, KEY(request->process));

		if (process && process->cuda)
			kernels__take_findings(process->cuda->kernels, request);
		name_request__free(request);
	}
	FOR_EACH_VALUE(struct process, process, model->by_id)
		if (process->cuda)
			kernels__vote(process->cuda->kernels, wait_until_ns);
}

void model__flush(struct model *model)
{
	learn_names(model, 0);
	FOR_EACH_VALUE(struct process, process, model->by_id)
		if (process->cuda && process->cuda->gpu_times)
			gpu_times__join(process->cuda->gpu_times, false);
	processes__forget_ended(model);
	omissions__write(model->omissions);
	writer__flush(model->writer);
}

void model__stop(struct model *model, int64_t time_ns, bool was_narrow)
{
	model->end_ns = time_ns;
	learn_names(model, now_ns() + LAST_NAMES_WAIT_MS * NS_PER_MS);
	omissions__stop(model->omissions, time_ns);
	if (model->options.expects_calls)
		silence__explain(model, was_narrow);
	FOR_EACH_VALUE(struct process, process, model->by_id)
		if (process->row.end_ns == NONE)
			process__close_books(process, time_ns);
	shapes__write_totals(model->shapes);
	writer__set_number(model->writer, "end_ns", time_ns);
	writer__set_number(model->writer, "calls", model->counts.calls);
}

void model__write_unfinished(struct model *model, const GArray *open_calls, const GArray *turns,
                             int64_t lost_calls)
{
	int64_t reported = model->reported_lost_calls;

	learn_names(model, now_ns() + LAST_NAMES_WAIT_MS * NS_PER_MS);
	omissions__write(model->omissions);
	writer__set_unfinished(model->writer, true);
	FOR_EACH_ITEM(struct call_record, call, open_calls)
		calls__write_open(processes__thread(model, &call->header), call);
	FOR_EACH_ITEM(struct turn_record, turn, turns)
		turns__take(processes__thread(model, &turn->header), turn);
	FOR_EACH_VALUE(struct process, process, model->by_id) {
		ranges__write_open(process);
		if (process->cuda)
			streams__write_idle(process->cuda->streams, now_ns());
	}
	/* The threads that lost them will still say so themselves. */
	model__note_lost_total(model, lost_calls);
	model->reported_lost_calls = reported;
	writer__set_unfinished(model->writer, false);
}

void model__set_paused(struct model *model, bool paused, int64_t time_ns)
{
	omissions__set_paused(model->omissions, paused, time_ns);
}

bool model__is_paused(const struct model *model)
{
	return omissions__is_paused(model->omissions);
}

void model__diagnose(struct model *model, struct diagnosis diagnosis, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *message = g_strdup_vprintf(format, arguments);

	va_end(arguments);
	model__add(model, TABLE_DIAGNOSTIC,
	           &(struct diagnostic_row){
			   .id = model__next_id(model, TABLE_DIAGNOSTIC),
			   .severity = diagnosis.severity,
			   .code = diagnosis.code,
			   .pid = diagnosis.pid ?: NONE,
			   .count = diagnosis.count ?: NONE,
			   .start_ns = diagnosis.start_ns ?: NONE,
			   .end_ns = diagnosis.end_ns ?: NONE,
			   .message = message,
		   });
}

void model__note_driver(struct model *model, pid_t pid, bool before_attach)
{
	struct process *process = g_hash_table_lookup(model->by_pid, KEY(pid));

	if (!process)
		return;
	process->has_driver = model->saw_driver = true;
	if (before_attach)
		process__mark_partial(process);
}

static void note_gap_of(struct process *process, int64_t start_ns, int64_t end_ns,
                        const char *reason)
{
	struct model *model = process->model;

	start_ns = MAX(start_ns, process->row.start_ns);
	if (process->row.end_ns != NONE)
		end_ns = MIN(end_ns, process->row.end_ns);
	if (start_ns >= end_ns)
		return;
	process__mark_partial(process);
	model__diagnose(model,
	                (struct diagnosis){ SEVERITY_WARNING, "gap", (pid_t)process->row.pid, 0,
	                                    start_ns, end_ns },
	                "%s", reason);
}

/* A child that was forked during the gap was born into it. */
static bool shares_gap(const struct process *process, const struct process *owner, int64_t start_ns)
{
	while (process && process != owner && !process->row.execed &&
	       process->row.start_ns >= start_ns)
		process = g_hash_table_lookup(process->model->by_id, KEY(process->parent_id));
	return process == owner;
}

void model__note_gap(struct model *model, pid_t pid, int64_t start_ns, int64_t end_ns,
                     const char *reason)
{
	const struct process *owner = g_hash_table_lookup(model->by_pid, KEY(pid));

	if (!model->start_ns || (pid && !owner))
		return;
	start_ns = MAX(start_ns, model->start_ns);
	FOR_EACH_VALUE(struct process, process, model->by_id)
		if (pid ? shares_gap(process, owner, start_ns) : process->has_driver)
			note_gap_of(process, start_ns, end_ns, reason);
}

void model__note_lost_total(struct model *model, int64_t calls)
{
	int64_t untold = calls - model->reported_lost_calls;

	if (untold > 0)
		model__diagnose(model,
		                (struct diagnosis){ SEVERITY_WARNING, "lost_calls", 0, untold,
		                                    model->start_ns, now_ns() },
		                "calls were lost, and there was no room to say whose or when");
	model->reported_lost_calls += MAX(untold, 0);
}

static int note_gpus_of(struct process *process, pid_t pid, const GArray *users)
{
	int found = 0;

	FOR_EACH_ITEM(struct gpu_user, user, users) {
		if (user->pid == pid) {
			contexts__note_gpu(process->cuda->contexts, user->uuid);
			found++;
		}
	}
	return found;
}

void model__note_gpu_users(struct model *model, const GArray *users)
{
	/* Inside a container, some drivers give the host's PIDs and some the container's. */
	FOR_EACH_VALUE(struct process, process, model->by_pid)
		if (process->cuda && process->row.end_ns == NONE &&
		    !note_gpus_of(process, process->host_pid, users))
			note_gpus_of(process, (pid_t)process->row.pid, users);
}

struct model_counts model__counts(const struct model *model)
{
	return model->counts;
}
