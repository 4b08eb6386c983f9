#include "user/model/contexts.h"

#include "uprobes/layouts.h"
#include "user/model/kernels.h"
#include "user/model/memory.h"
#include "user/model/streams.h"

enum {
	MAX_CONTEXTS = 1 << 14,
	MAX_DEVICES = 256,
};

struct contexts {
	struct process *process;
	GPtrArray *all;
	GHashTable *by_handle;
	GHashTable *primary; /* by ordinal */
	GHashTable *devices; /* by ordinal; NONE is the unknown one */
	char *sole_gpu;      /* the UUID, if NVML has shown just one */
	bool has_several_gpus;
};

static void device__free(struct device_row *device)
{
	g_free(device->uuid);
	g_free(device);
}

static void set_uuid(struct contexts *contexts, struct device_row *device, const char *uuid)
{
	g_free(device->uuid);
	device->uuid = g_strdup(uuid);
	model__add(contexts->process->model, TABLE_DEVICE, device);
}

static struct device_row *device_of(struct contexts *contexts, int64_t ordinal)
{
	if (ordinal < 0 || ordinal >= MAX_DEVICES)
		ordinal = NONE;

	struct device_row *device = g_hash_table_lookup(contexts->devices, KEY(ordinal));
	struct process *process = contexts->process;

	if (device)
		return device;
	device = g_new(struct device_row, 1);
	*device = (struct device_row){ model__next_id(process->model, TABLE_DEVICE),
		                       process->row.id, ordinal };
	g_hash_table_insert(contexts->devices, KEY(ordinal), device);
	set_uuid(contexts, device, NULL);
	return device;
}

static struct context *add_context(struct contexts *contexts, int64_t ordinal)
{
	if (contexts->all->len == MAX_CONTEXTS)
		return contexts__unknown(contexts);

	struct context *context = g_new(struct context, 1);

	*context = (struct context){ contexts, contexts->all->len, contexts->all->len > 0,
		                     device_of(contexts, ordinal) };
	g_ptr_array_add(contexts->all, context);
	return context;
}

struct contexts *contexts__new(struct process *process)
{
	struct contexts *contexts = g_new(struct contexts, 1);

	*contexts = (struct contexts){
		.process = process,
		.all = g_ptr_array_new_with_free_func(g_free),
		.by_handle = integer_map_new(NULL),
		.primary = integer_map_new(NULL),
		.devices = integer_map_new(device__free),
	};
	add_context(contexts, NONE);
	return contexts;
}

void contexts__free(struct contexts *contexts)
{
	g_ptr_array_unref(contexts->all);
	g_hash_table_unref(contexts->by_handle);
	g_hash_table_unref(contexts->primary);
	g_hash_table_unref(contexts->devices);
	g_free(contexts->sole_gpu);
	g_free(contexts);
}

struct context *contexts__unknown(struct contexts *contexts)
{
	return contexts->all->pdata[0];
}

struct context *contexts__current(struct contexts *contexts, const struct thread *thread)
{
	return thread->contexts[0] ?: contexts__unknown(contexts);
}

static struct context *bind_handle(struct contexts *contexts, uint64_t handle,
                                   struct context *context)
{
	if (context->is_known && g_hash_table_size(contexts->by_handle) < MAX_CONTEXTS)
		g_hash_table_insert(contexts->by_handle, KEY(handle), context);
	else
		g_hash_table_remove(contexts->by_handle, KEY(handle));
	return context;
}

struct context *contexts__find(struct contexts *contexts, uint64_t handle)
{
	if (!handle)
		return contexts__unknown(contexts);
	return g_hash_table_lookup(contexts->by_handle, KEY(handle))
	               ?: bind_handle(contexts, handle, add_context(contexts, NONE));
}

int64_t contexts__device(struct contexts *contexts, int64_t ordinal)
{
	return device_of(contexts, ordinal)->id;
}

bool context__is_same(const struct context *left, const struct context *right)
{
	const struct contexts *contexts = left->owner;

	if (left->is_known && right->is_known)
		return left == right;
	return !contexts->has_several_gpus && g_hash_table_size(contexts->by_handle) <= 1;
}

void contexts__note_gpu(struct contexts *contexts, const char *uuid)
{
	struct device_row *unknown = contexts__unknown(contexts)->device;

	if (contexts->has_several_gpus || !g_strcmp0(contexts->sole_gpu, uuid))
		return;
	contexts->has_several_gpus = contexts->sole_gpu;
	if (!contexts->sole_gpu)
		contexts->sole_gpu = g_strdup(uuid);
	set_uuid(contexts, unknown, contexts->has_several_gpus ? NULL : uuid);
}

static void push(struct thread *thread, struct context *context)
{
	memmove(thread->contexts + 1, thread->contexts, sizeof(thread->contexts) - sizeof(void *));
	thread->contexts[0] = context;
}

static void pop(struct thread *thread)
{
	memmove(thread->contexts, thread->contexts + 1, sizeof(thread->contexts) - sizeof(void *));
	thread->contexts[MAX_CONTEXT_DEPTH - 1] = NULL;
}

static void clear_out(struct context *context, const struct call *call)
{
	struct cuda_state *cuda = call->process->cuda;

	kernels__release_context(cuda->kernels, context, call->start_ns);
	memory__release_context(cuda->memory, context, call->end_ns);
	streams__finish_context(cuda->streams, context, call->start_ns, call->end_ns);
}

static void retain_primary(struct contexts *contexts, const struct call *call)
{
	struct context *context = contexts__find(contexts, call->subject);

	if (!context->is_known)
		return;
	context->device = device_of(contexts, (int64_t)call->other);
	context->retains++;
	g_hash_table_insert(contexts->primary, KEY(context->device->ordinal), context);
}

static void release_primary(struct contexts *contexts, const struct call *call)
{
	struct context *context = g_hash_table_lookup(contexts->primary, KEY(call->other));
	bool is_reset = call->export->operation == OP_PRIMARY_RESET;
	bool is_last = context && !is_reset && context->retains && !--context->retains;

	/* After a late attach we cannot tell the last release, and must not trust handles past any.
	 */
	if (is_reset || (is_last && !call->process->row.partial))
		clear_out(context ?: contexts__unknown(contexts), call);
	else if (call->process->row.partial && (!context || !context->retains))
		kernels__release_context(call->process->cuda->kernels,
		                         context ?: contexts__unknown(contexts), call->start_ns);
}

static void name_device(struct contexts *contexts, const struct call *call)
{
	const struct cuda_uuid *uuid = call->blob;
	struct device_row *device = device_of(contexts, (int64_t)call->other);

	if (!uuid || device->ordinal == NONE)
		return;

	g_autoptr(GString) text = g_string_new("GPU-");

	for (size_t i = 0; i < sizeof(uuid->bytes); i++)
		g_string_append_printf(text, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "",
		                       uuid->bytes[i]);
	set_uuid(contexts, device, text->str);
}

void contexts__follow(struct contexts *contexts, const struct call *call)
{
	struct thread *thread = call->thread;
	struct context *context;

	switch (call->export->operation) {
	case OP_DEVICE_UUID:
		name_device(contexts, call);
		break;
	case OP_CONTEXT_CREATE:
		push(thread, bind_handle(contexts, call->subject,
		                         add_context(contexts, (int64_t)call->other)));
		break;
	case OP_GREEN_CREATE:
		bind_handle(contexts, call->subject, add_context(contexts, (int64_t)call->other));
		break;
	case OP_CONTEXT_ALIAS:
		bind_handle(contexts, call->subject, contexts__find(contexts, call->other));
		break;
	case OP_CONTEXT_DESTROY:
		context = contexts__find(contexts, call->subject);
		clear_out(context, call);
		g_hash_table_remove(contexts->by_handle, KEY(call->subject));
		if (thread->contexts[0] == context)
			pop(thread);
		break;
	case OP_PRIMARY_RETAIN:
		retain_primary(contexts, call);
		break;
	case OP_PRIMARY_RELEASE:
	case OP_PRIMARY_RESET:
		release_primary(contexts, call);
		break;
	case OP_CONTEXT_SET:
		pop(thread);
		if (call->subject)
			push(thread, contexts__find(contexts, call->subject));
		break;
	case OP_CONTEXT_PUSH:
		push(thread, contexts__find(contexts, call->subject));
		break;
	default:
		pop(thread);
	}
}
