#include "user/model/calls.h"

#include "uprobes/layouts.h"
#include "user/model/contexts.h"
#include "user/model/gpu_times.h"
#include "user/model/graphs.h"
#include "user/model/kernels.h"
#include "user/model/memory.h"
#include "user/model/omissions.h"
#include "user/model/processes.h"
#include "user/model/shapes.h"
#include "user/model/streams.h"
#include "user/model/transfers.h"
#include "user/model/triggers.h"

enum {
	LOSSES_MERGE_WITHIN_MS = 1000
};

static const struct shape_row blank_shape = {
	.stream = NONE,
	.device = NONE,
	.captured = NONE,
	.function = NONE,
	.graph = NONE,
	.source = NONE,
	.destination = NONE,
	.grid = { NONE, NONE, NONE },
	.block = { NONE, NONE, NONE },
	.shared_bytes = NONE,
};

static void decode_arguments(struct call *call, const struct call_record *record, size_t size)
{
	const struct blob *blob = (const void *)(record + 1);
	const struct export *export = call->export;

	call->stream = record->slots[SLOT_STREAM];
	call->subject = record->slots[SLOT_SUBJECT];
	if (size > sizeof(*record) && blob->size) {
		call->blob = blob->bytes;
		call->blob_size = blob->size;
	}
	if (export->layout == LAYOUT_LAUNCH_ARGUMENTS || export->layout == LAYOUT_LAUNCH_CONFIG)
		return;

	/* The upper half of a 32-bit argument is dirt. */
	uint64_t size_mask = call->variant->is_v1 ? UINT32_MAX : UINT64_MAX;

	call->other =
		record->slots[SLOT_OTHER] & (export__has(export, 'i') ? UINT32_MAX : UINT64_MAX);
	call->size = record->slots[SLOT_SIZE] & size_mask;
	call->count =
		record->slots[SLOT_COUNT] & (export__has(export, 'u') ? UINT32_MAX : size_mask);
	if (call->variant->is_v1 && export->to != MEMORY_PINNED && export->to != MEMORY_HOST &&
	    export->to != MEMORY_ARRAY)
		call->subject &= UINT32_MAX;
}

static struct call decode(struct thread *thread, const struct api *api,
                          const struct call_record *record, size_t size)
{
	unsigned int flags = record->header.flags;
	struct call call = {
		.thread = thread,
		.process = thread->process,
		.variant = &api->variant,
		.export = flags & CALL_HAS_ARGUMENTS ? api->variant.export : NULL,
		.start_ns = (int64_t)(record->start_ns ?: record->end_ns),
		.end_ns = (int64_t)(record->end_ns ?: record->start_ns),
		.succeeded = flags & CALL_HAS_RESULT && !record->header.result,
	};

	if (call.export)
		decode_arguments(&call, record, size);
	return call;
}

static void set_geometry(struct shape_row *shape, const struct geometry *geometry)
{
	for (int axis = 0; axis < 3; axis++) {
		shape->grid[axis] = geometry->grid[axis];
		shape->block[axis] = geometry->block[axis];
	}
	shape->shared_bytes = geometry->shared_bytes;
}

/* False if the launch's stream and kernel are not known. */
static bool decode_launch(struct call *call, const struct call_record *record,
                          struct shape_row *shape)
{
	const struct cuda_launch_params *first = call->blob;

	switch (call->export->layout) {
	case LAYOUT_LAUNCH_LIST:
		if (!first)
			return false;
		call->subject = first->function;
		call->stream = first->stream;
		set_geometry(shape, &first->geometry);
		return true;
	case LAYOUT_NONE:
		if (export__has(call->export, 'i')) {
			shape->grid[0] = (int64_t)call->other;
			shape->grid[1] = (int64_t)call->count;
		}
		return true;
	default:
		if (record->header.flags & CALL_CONFIG_UNREAD)
			return false;
		set_geometry(shape, &record->launch.geometry);
		return true;
	}
}

/* A call with no stream argument uses the default stream, as its zero says. */
static struct stream *place_work(const struct call *call, struct shape_row *shape)
{
	struct stream *stream = streams__find(call->process->cuda->streams, call);

	shape->device = context__device(stream->context);
	shape->captured = stream__capture(stream) != NULL;
	return stream;
}

/* Work whose outcome we do not know may have been queued. */
static void queue_work(const struct call *call, struct shape_row *shape, struct stream *stream)
{
	if (!shape->captured && (call->succeeded || shape->result == NONE))
		streams__queue(call->process->cuda->streams, stream, call);
}

static struct function *on_launch(struct call *call, const struct call_record *record,
                                  struct shape_row *shape)
{
	struct cuda_state *cuda = call->process->cuda;
	bool is_placed = decode_launch(call, record, shape);
	struct function *function = call->subject ? kernels__launched(cuda->kernels, call) : NULL;

	if (function)
		shape->function = function->id;
	if (!is_placed) {
		if (call->succeeded)
			streams__queue_unseen(cuda->streams, call->start_ns, call->end_ns);
		return function;
	}

	struct stream *stream = place_work(call, shape);

	if (call->export->layout != LAYOUT_NONE)
		shape->stream = (int64_t)call->stream;
	if (shape->captured && call->succeeded)
		capture__add_kernel(stream->capture, shape->function);
	queue_work(call, shape, stream);
	return function;
}

static void on_graph_launch(const struct call *call, struct shape_row *shape)
{
	struct stream *stream = place_work(call, shape);

	shape->graph = graphs__launched(call->process->cuda->graphs, call->subject);
	if (shape->captured)
		stream->capture->is_opaque = true;
	queue_work(call, shape, stream);
}

static void on_transfer(const struct call *call, struct shape_row *shape, int64_t *bytes)
{
	struct transfer transfer = transfers__describe(call);
	struct stream *stream = place_work(call, shape);

	*bytes = transfer.bytes;
	if (call->export->operation == OP_COPY) {
		shape->source = transfer.from;
		shape->destination = transfer.to;
	}
	queue_work(call, shape, stream);
	if (call->succeeded && !shape->captured && transfers__waits_for_gpu(call, transfer))
		streams__finish(call->process->cuda->streams, stream, call->end_ns, call->end_ns);
}

static void follow_state(const struct call *call, enum operation operation)
{
	struct cuda_state *cuda = call->process->cuda;

	if (operation == OP_PROFILER_START || operation == OP_PROFILER_STOP)
		omissions__follow_profiler(call->process->model->omissions, call,
		                           operation == OP_PROFILER_START);
	else if (operation >= OP_CAPTURE_BEGIN)
		graphs__follow(cuda->graphs, call);
	else if (operation >= OP_STREAM_CREATE ||
	         (operation >= OP_SYNC_CONTEXT && operation <= OP_EVENT_DESTROY))
		streams__follow(cuda->streams, call);
	else if (operation >= OP_CONTEXT_CREATE || operation == OP_DEVICE_UUID)
		contexts__follow(cuda->contexts, call);
	else if (operation >= OP_MODULE_LOAD)
		kernels__follow(cuda->kernels, call);
	else if (operation >= OP_ALLOC)
		memory__follow(cuda->memory, call);
}

/* Calls took effect whose arguments we do not have. */
static void forget_after_unseen(struct thread *thread, bool changed_state, int64_t start_ns,
                                int64_t end_ns)
{
	struct cuda_state *cuda = process__cuda(thread->process);

	memset(thread->contexts, 0, sizeof(thread->contexts));
	streams__queue_unseen(cuda->streams, start_ns, end_ns);
	graphs__forget(cuda->graphs, changed_state);
	if (!changed_state)
		return;
	process__mark_partial(thread->process);
	kernels__forget(cuda->kernels, start_ns);
}

static void on_unseen_arguments(const struct call *call)
{
	const struct export *export = call->variant->export;
	enum operation operation = export ? export->operation : OP_OTHER;
	bool only_waits = operation >= OP_SYNC_CONTEXT && operation <= OP_SYNC_EVENT;

	if (call->succeeded && operation >= OP_LAUNCH && !only_waits)
		forget_after_unseen(call->thread,
		                    variant__spec(call->variant).traits & API_KEEPS_STATE,
		                    call->start_ns, call->end_ns);
}

static bool lacks_outputs(const struct call *call, const struct call_record *record)
{
	return !(record->header.flags & CALL_HAS_OUTPUTS) && strpbrk(call->export->signature, "HN");
}

/* Gives the kernel, if the call is a launch. */
static struct function *apply(struct call *call, const struct call_record *record,
                              struct shape_row *shape, int64_t *bytes)
{
	enum operation operation = call->export->operation;

	if (export__has(call->export, 's'))
		shape->stream = (int64_t)call->stream;
	if (operation == OP_LAUNCH)
		return on_launch(call, record, shape);
	if (operation == OP_GRAPH_LAUNCH) {
		on_graph_launch(call, shape);
	} else if (operation >= OP_COPY && operation <= OP_ENQUEUE) {
		on_transfer(call, shape, bytes);
	} else if (operation == OP_CAPTURE_END) {
		graphs__end_capture(call->process->cuda->graphs, call);
	} else if (lacks_outputs(call, record)) {
		if (!export__has(call->export, 'N'))
			*bytes = transfers__size(call);
		on_unseen_arguments(call);
	} else {
		*bytes = operation == OP_FREE ? memory__size_of(call->process->cuda->memory, call)
		                              : transfers__size(call);
		if (call->succeeded)
			follow_state(call, operation);
	}
	return NULL;
}

static bool is_profiler_start(const struct call *call)
{
	return call->export && call->export->operation == OP_PROFILER_START;
}

static bool leaves_gpu_record(const struct call *call, const struct shape_row *shape, int64_t bytes)
{
	return call->export && call->export->operation >= OP_LAUNCH &&
	       call->export->operation <= OP_MEMSET && call->succeeded && shape->captured != true &&
	       bytes;
}

void calls__take(struct thread *thread, const struct call_record *record, size_t size)
{
	struct model *model = thread->process->model;
	const struct api *api = apis__get(model->apis, record->header.api);
	struct call call = decode(thread, api, record, size);
	struct shape_row shape = blank_shape;
	struct call_row row = {
		.time_ns = call.start_ns, .duration_ns = NONE, .thread = thread->id, .bytes = NONE
	};
	struct function *function = NULL;
	struct cuda_state *cuda = process__cuda(thread->process);

	if (is_profiler_start(&call) && call.succeeded)
		follow_state(&call, OP_PROFILER_START);
	call.id = omissions__skip_paused(model->omissions, call.start_ns)
	                  ? NONE
	                  : model__next_id(model, TABLE_CALL);
	shape.process = thread->process->row.id;
	shape.api = api->id;
	shape.result = record->header.flags & CALL_HAS_RESULT ? record->header.result : NONE;
	shape.timing = !record->start_ns ? TIMING_END_ONLY
	               : !record->end_ns ? TIMING_START_ONLY
	                                 : TIMING_WHOLE;
	if (call.export)
		function = apply(&call, record, &shape, &row.bytes);
	else
		on_unseen_arguments(&call);

	triggers__note_call(thread->process, api, record->header.result, call.end_ns);
	thread->open_call.id = 0;
	if (call.id != NONE && function && !kernels__keep_launch(function, &call))
		call.id = NONE;
	if (cuda->gpu_times && leaves_gpu_record(&call, &shape, row.bytes))
		gpu_times__expect(cuda->gpu_times, &call, shape.stream);
	if (call.id == NONE)
		return;
	if (shape.timing == TIMING_WHOLE)
		row.duration_ns = call.end_ns - call.start_ns;
	row.id = call.id;
	row.shape = shapes__count(model->shapes, &shape, 1, row.duration_ns);
	model__add(model, TABLE_CALL, &row);
	model->counts.calls++;
	if (shape.timing == TIMING_START_ONLY) {
		thread->open_call = row;
		thread->open_shape = shape;
	}
}

void calls__write_open(struct thread *thread, const struct call_record *record)
{
	struct model *model = thread->process->model;
	const struct api *api = apis__get(model->apis, record->header.api);
	struct shape_row shape = blank_shape;

	if (!api || !record->start_ns || record->end_ns ||
	    omissions__was_paused_at(model->omissions, (int64_t)record->start_ns))
		return;

	struct call call = decode(thread, api, record, sizeof(*record));

	shape.process = thread->process->row.id;
	shape.api = api->id;
	shape.result = NONE;
	shape.timing = TIMING_START_ONLY;
	if (call.export && export__has(call.export, 's'))
		shape.stream = (int64_t)call.stream;
	if (call.export && call.export->operation == OP_LAUNCH &&
	    decode_launch(&call, record, &shape) && call.subject)
		shape.function =
			kernels__launched(process__cuda(thread->process)->kernels, &call)->id;
	model__add(model, TABLE_CALL,
	           &(struct call_row){ model__next_id(model, TABLE_CALL), call.start_ns, NONE,
	                               thread->id, shapes__count(model->shapes, &shape, 0, NONE),
	                               NONE });
}

void calls__take_late_failure(struct thread *thread, const struct call_record *record)
{
	struct model *model = thread->process->model;
	struct call_row *row = &thread->open_call;
	struct shape_row *shape = &thread->open_shape;

	triggers__note_call(thread->process, apis__get(model->apis, record->header.api),
	                    record->header.result, (int64_t)record->end_ns);
	if (!row->id || shape->api != record->header.api)
		return;
	shapes__count(model->shapes, shape, -1, NONE);
	shape->result = record->header.result;
	shape->timing = TIMING_WHOLE;
	row->duration_ns = (int64_t)record->end_ns - row->time_ns;
	row->shape = shapes__count(model->shapes, shape, 1, row->duration_ns);
	model__add(model, TABLE_CALL, row);
	row->id = 0;
}

void calls__take_loss(struct thread *thread, const struct loss_record *record)
{
	struct process *process = thread->process;
	struct diagnostic_row *loss = &process->loss;
	int64_t start_ns = (int64_t)record->start_ns, end_ns = (int64_t)record->end_ns;

	forget_after_unseen(thread, record->state_calls, start_ns, end_ns);
	triggers__note_loss(process, end_ns);
	if (!loss->id || start_ns - loss->end_ns > LOSSES_MERGE_WITHIN_MS * NS_PER_MS)
		*loss = (struct diagnostic_row){
			model__next_id(process->model, TABLE_DIAGNOSTIC),
			SEVERITY_WARNING,
			"lost_calls",
			process->row.pid,
			0,
			start_ns,
			end_ns,
			"calls were lost because the recorder fell behind; give it a free core and "
			"a local disk",
		};
	loss->count += (int64_t)record->calls;
	loss->start_ns = MIN(loss->start_ns, start_ns);
	loss->end_ns = MAX(loss->end_ns, end_ns);
	process->model->reported_lost_calls += (int64_t)record->calls;
	model__add(process->model, TABLE_DIAGNOSTIC, loss);
}
