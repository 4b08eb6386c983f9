#include "user/model/memory.h"

#include "uprobes/layouts.h"
#include "user/model/contexts.h"
#include "user/model/processes.h"
#include "user/model/streams.h"
#include "user/model/transfers.h"

enum {
	MAX_LIVE_ALLOCATIONS = 1 << 20
};

/* Lives until its handle is released and its last range is unmapped. */
struct allocation {
	struct allocation_row row;     /* id 0: a graph's, which exists only while the graph runs */
	const struct context *context; /* NULL if it outlives its context */
	uint64_t handle;
	int handle_references;
	int ranges;
};

struct range {
	uint64_t start, size;
	struct allocation *allocation;
};

struct memory {
	struct process *process;
	GTree *ranges;
	GHashTable *arrays;
	GHashTable *physical; /* of the virtual memory calls, by handle */
	GHashTable *live;     /* owns them all */
	int64_t unknown_frees;
};

static int compare_addresses(const void *left, const void *right, void *unused)
{
	return (left > right) - (left < right);
}

struct memory *memory__new(struct process *process)
{
	struct memory *memory = g_new(struct memory, 1);

	*memory = (struct memory){
		.process = process,
		.ranges = g_tree_new_full(compare_addresses, NULL, NULL, g_free),
		.arrays = integer_map_new(NULL),
		.physical = integer_map_new(NULL),
		.live = g_hash_table_new_full(NULL, NULL, g_free, NULL),
	};
	return memory;
}

void memory__free(struct memory *memory)
{
	g_tree_unref(memory->ranges);
	g_hash_table_unref(memory->arrays);
	g_hash_table_unref(memory->physical);
	g_hash_table_unref(memory->live);
	g_free(memory);
}

static void write_row(struct memory *memory, const struct allocation *allocation)
{
	if (allocation->row.id)
		model__add(memory->process->model, TABLE_ALLOCATION, &allocation->row);
}

static void end_if_unused(struct memory *memory, struct allocation *allocation, int64_t time_ns)
{
	if (allocation->handle_references || allocation->ranges)
		return;
	allocation->row.end_ns = time_ns;
	write_row(memory, allocation);
	if (allocation->row.id)
		writer__expire(memory->process->model->writer, TABLE_ALLOCATION,
		               allocation->row.id);
	g_hash_table_remove(memory->live, allocation);
}

/* The last range that starts at or before the address. */
static struct range *range_before(struct memory *memory, uint64_t address)
{
	GTreeNode *after = g_tree_upper_bound(memory->ranges, KEY(address));
	GTreeNode *node = after ? g_tree_node_previous(after) : g_tree_node_last(memory->ranges);

	return node ? g_tree_node_value(node) : NULL;
}

static struct range *range_at(struct memory *memory, uint64_t address)
{
	struct range *range = range_before(memory, address);

	return range && address - range->start < range->size ? range : NULL;
}

static bool unmap(struct memory *memory, uint64_t start, uint64_t size, int64_t time_ns)
{
	bool found = false;

	for (struct range *range; (range = range_before(memory, start + MAX(size, 1) - 1));) {
		struct allocation *allocation = range->allocation;

		if (range->start < start && start - range->start >= range->size)
			break;
		g_tree_remove(memory->ranges, KEY(range->start));
		allocation->ranges--;
		end_if_unused(memory, allocation, time_ns);
		found = true;
	}
	return found;
}

/* Whatever we still have at these addresses was freed unseen. */
static void map(struct memory *memory, struct range range, int64_t time_ns)
{
	range.allocation->ranges++;
	unmap(memory, range.start, range.size, time_ns);
	g_tree_insert(memory->ranges, KEY(range.start), g_memdup2(&range, sizeof(range)));
}

static GHashTable *handles_for(struct memory *memory, const struct export *export)
{
	return export->to == MEMORY_ARRAY                       ? memory->arrays
	       : export->layout == LAYOUT_ALLOCATION_PROPERTIES ? memory->physical
	                                                        : NULL;
}

static bool release_handle(struct memory *memory, GHashTable *handles, uint64_t handle,
                           int64_t time_ns)
{
	struct allocation *allocation = g_hash_table_lookup(handles, KEY(handle));

	if (!allocation)
		return false;
	if (!--allocation->handle_references)
		g_hash_table_remove(handles, KEY(handle));
	end_if_unused(memory, allocation, time_ns);
	return true;
}

static void give_handle(struct memory *memory, GHashTable *handles, uint64_t handle,
                        struct allocation *allocation, int64_t time_ns)
{
	if (!allocation->handle_references++) {
		while (release_handle(memory, handles, handle, time_ns))
			;
		allocation->handle = handle;
		g_hash_table_insert(handles, KEY(handle), allocation);
	}
}

static void place(struct allocation *allocation, const struct call *call)
{
	struct cuda_state *cuda = call->process->cuda;
	const struct cuda_allocation_properties *properties = call->blob;

	if (call->export->layout == LAYOUT_ALLOCATION_PROPERTIES) {
		if (!properties)
			allocation->row.kind = MEMORY_UNKNOWN;
		else if (properties->location_type == CUDA_LOCATION_DEVICE)
			allocation->row.device =
				contexts__device(cuda->contexts, properties->location_id);
		else
			allocation->row.kind = MEMORY_PINNED;
	} else if (export__has(call->export, 's')) {
		struct stream *stream = streams__find(cuda->streams, call);

		allocation->row.device = context__device(stream->context);
		if (stream__capture(stream))
			allocation->row.id = 0;
	} else {
		struct context *context = contexts__current(cuda->contexts, call->thread);

		allocation->context = context;
		if (allocation->row.kind != MEMORY_PINNED)
			allocation->row.device = context__device(context);
	}
}

static void allocate(struct memory *memory, const struct call *call)
{
	struct process *process = memory->process;
	GHashTable *handles = handles_for(memory, call->export);

	if (g_hash_table_size(memory->live) >= MAX_LIVE_ALLOCATIONS) {
		process__mark_partial(process);
		return;
	}

	struct allocation *allocation = g_new0(struct allocation, 1);

	allocation->row = (struct allocation_row){
		model__next_id(process->model, TABLE_ALLOCATION),
		call->id,
		process->row.id,
		NONE,
		call->export->to,
		transfers__size(call),
		call->end_ns,
		NONE,
	};
	place(allocation, call);
	g_hash_table_add(memory->live, allocation);
	write_row(memory, allocation);
	if (handles)
		give_handle(memory, handles, call->subject, allocation, call->start_ns);
	else
		map(memory,
		    (struct range){ call->subject, MAX(allocation->row.bytes, 0), allocation },
		    call->start_ns);
}

static void deallocate(struct memory *memory, const struct call *call)
{
	GHashTable *handles = handles_for(memory, call->export);
	const struct range *range =
		handles ? NULL : g_tree_lookup(memory->ranges, KEY(call->subject));

	/* Another thread was given the address again before this call's return was recorded. */
	if (!call->subject || (range && range->allocation->row.start_ns > call->start_ns))
		return;
	if (handles ? !release_handle(memory, handles, call->subject, call->end_ns)
	            : !range || !unmap(memory, call->subject, 1, call->end_ns))
		memory->unknown_frees++;
}

void memory__follow(struct memory *memory, const struct call *call)
{
	struct allocation *physical;
	struct range *range;

	switch (call->export->operation) {
	case OP_ALLOC:
		allocate(memory, call);
		break;
	case OP_FREE:
		deallocate(memory, call);
		break;
	case OP_RETAIN:
		range = range_at(memory, call->other);
		if (range && range->allocation->handle)
			give_handle(memory, memory->physical, call->subject, range->allocation,
			            call->start_ns);
		break;
	case OP_MAP:
		physical = g_hash_table_lookup(memory->physical, KEY(call->other));
		if (physical && g_tree_nnodes(memory->ranges) < MAX_LIVE_ALLOCATIONS)
			map(memory, (struct range){ call->subject, call->size, physical },
			    call->start_ns);
		break;
	default:
		unmap(memory, call->subject, call->size, call->end_ns);
	}
}

int64_t memory__size_of(struct memory *memory, const struct call *call)
{
	GHashTable *handles = handles_for(memory, call->export);
	const struct range *range = g_tree_lookup(memory->ranges, KEY(call->subject));
	const struct allocation *allocation =
		handles ? g_hash_table_lookup(handles, KEY(call->subject))
		: range ? range->allocation
			: NULL;

	return allocation ? allocation->row.bytes : NONE;
}

enum memory_kind memory__kind_at(struct memory *memory, uint64_t address)
{
	const struct range *range = range_at(memory, address);

	return range ? range->allocation->row.kind : MEMORY_UNKNOWN;
}

static gboolean list_range(void *start, void *range, void *ranges)
{
	g_array_append_vals(ranges, range, 1);
	return false;
}

static bool belongs_to(const struct allocation *allocation, const struct context *context)
{
	return allocation->context && context__is_same(allocation->context, context);
}

void memory__release_context(struct memory *memory, const struct context *context, int64_t time_ns)
{
	g_autoptr(GArray) ranges = ARRAY_OF(struct range);
	g_autoptr(GList) arrays = g_hash_table_get_values(memory->arrays);

	g_tree_foreach(memory->ranges, list_range, ranges);
	FOR_EACH_ITEM(struct range, range, ranges)
		if (belongs_to(range->allocation, context))
			unmap(memory, range->start, 1, time_ns);
	for (const GList *array = arrays; array; array = array->next)
		if (belongs_to(array->data, context))
			release_handle(memory, memory->arrays,
			               ((struct allocation *)array->data)->handle, time_ns);
}

void memory__release_all(struct memory *memory, int64_t time_ns)
{
	FOR_EACH_VALUE(struct allocation, allocation, memory->live) {
		allocation->row.end_ns = time_ns;
		write_row(memory, allocation);
	}
}

void memory__report(struct memory *memory)
{
	if (memory->unknown_frees && memory->process->row.partial)
		model__diagnose(memory->process->model,
		                (struct diagnosis){ SEVERITY_INFO, "unknown_frees",
		                                    (pid_t)memory->process->row.pid,
		                                    memory->unknown_frees },
		                "buffers were freed that we did not see allocated, so their sizes "
		                "are not subtracted from the change in memory");
}
