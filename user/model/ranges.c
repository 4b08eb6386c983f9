#include "user/model/ranges.h"

#include "user/inject/nvtx_events.h"
#include "user/model/omissions.h"

enum {
	MAX_OPEN = 1 << 16,
	MAX_NAME_BYTES = 4096,
};

struct open_range {
	struct range_row row;
	uint64_t key; /* what its end will have too: a domain, an id, or a stack pointer */
};

struct ranges {
	GHashTable *nested;  /* arrays, by thread and kind */
	GHashTable *started; /* by the id that the shim gave */
	/* With no tool loaded every id is 0, so an end is known only if one range is open. */
	struct range_row sole;
	int64_t without_id;
	guint open;
	GHashTable *called;            /* NVTX functions */
	struct call_record first_call; /* the latest call, if it was its function's first */
};

static struct ranges *ranges_of(struct process *process)
{
	if (!process->ranges) {
		process->ranges = g_new0(struct ranges, 1);
		process->ranges->nested = integer_map_new(g_array_unref);
		process->ranges->started = integer_map_new(g_free);
		process->ranges->called = integer_map_new(NULL);
	}
	return process->ranges;
}

static void write_range(struct process *process, struct range_row row, int64_t end_ns)
{
	row.end_ns = end_ns;
	if (omissions__resumed_at(process->model->omissions, row.start_ns) <=
	    (end_ns == NONE ? now_ns() : end_ns))
		model__add(process->model, TABLE_RANGE, &row);
}

void ranges__write_open(struct process *process)
{
	const struct ranges *ranges = process->ranges;

	if (!ranges)
		return;
	FOR_EACH_VALUE(GArray, nested, ranges->nested)
		FOR_EACH_ITEM(struct open_range, open, nested)
			write_range(process, open->row, NONE);
	FOR_EACH_VALUE(struct range_row, row, ranges->started)
		write_range(process, *row, NONE);
	if (ranges->sole.thread)
		write_range(process, ranges->sole, NONE);
}

void ranges__close(struct process *process)
{
	ranges__write_open(process);

	struct ranges *ranges = g_steal_pointer(&process->ranges);

	if (!ranges)
		return;
	g_hash_table_unref(ranges->nested);
	g_hash_table_unref(ranges->started);
	g_hash_table_unref(ranges->called);
	g_free(ranges);
}

static void push(struct process *process, struct range_row row, uint64_t key)
{
	struct ranges *ranges = ranges_of(process);
	void *owner = KEY(row.thread << 2 | row.kind);
	GArray *nested = g_hash_table_lookup(ranges->nested, owner);

	if (!nested)
		g_hash_table_insert(ranges->nested, owner, nested = ARRAY_OF(struct open_range));
	g_array_append_vals(nested, &(struct open_range){ row, key }, 1);
	ranges->open++;
}

/* An end whose start we did not see is passed over. */
static void pop(struct process *process, struct range_row end, uint64_t key)
{
	struct ranges *ranges = ranges_of(process);
	void *owner = KEY(end.thread << 2 | end.kind);
	GArray *nested = g_hash_table_lookup(ranges->nested, owner);

	for (guint i = nested ? nested->len : 0; i--;) {
		struct open_range *open = &g_array_index(nested, struct open_range, i);

		if (open->key != key)
			continue;
		open->row.result = end.result;
		write_range(process, open->row, end.start_ns);
		ranges->open--;
		if (!g_array_remove_index(nested, i)->len)
			g_hash_table_remove(ranges->nested, owner);
		return;
	}
}

static void start(struct process *process, struct range_row row, uint64_t id)
{
	struct ranges *ranges = ranges_of(process);

	if (id) {
		ranges->open +=
			g_hash_table_insert(ranges->started, KEY(id), g_memdup2(&row, sizeof(row)));
		return;
	}
	if (ranges->sole.thread)
		write_range(process, ranges->sole, NONE);
	ranges->sole.thread = 0;
	if (ranges->without_id++)
		write_range(process, row, NONE);
	else
		ranges->sole = row;
}

static void end(struct process *process, int64_t time_ns, uint64_t id)
{
	struct ranges *ranges = ranges_of(process);
	struct range_row *row = id ? g_hash_table_lookup(ranges->started, KEY(id)) : &ranges->sole;

	if (row && row->thread)
		write_range(process, *row, time_ns);
	if (id) {
		ranges->open -= g_hash_table_remove(ranges->started, KEY(id));
	} else {
		ranges->sole.thread = 0;
		ranges->without_id -= ranges->without_id > 0;
	}
}

static void take_nvtx(struct process *process, enum nvtx_event event, struct range_row row,
                      uint64_t domain, uint64_t id)
{
	row.kind = RANGE_NVTX;
	row.style = event == NVTX_MARK   ? STYLE_MARK
	            : event == NVTX_PUSH ? STYLE_PUSH_POP
	                                 : STYLE_START_END;
	if (event == NVTX_MARK)
		write_range(process, row, row.start_ns);
	else if (event == NVTX_PUSH)
		push(process, row, domain);
	else if (event == NVTX_POP)
		pop(process, row, domain);
	else if (event == NVTX_START)
		start(process, row, id);
	else
		end(process, row.start_ns, id);
}

static int64_t label_of(const struct library_call *call, size_t offset)
{
	bool is_wide = call->record->header.flags & CALL_TEXT_IS_WIDE;
	g_autofree char *text = NULL;

	if (offset >= call->blob_size)
		return NONE;
	if (is_wide)
		text = g_ucs4_to_utf8((const void *)call->blob,
		                      (glong)(call->blob_size / sizeof(gunichar)), NULL, NULL,
		                      NULL);
	else
		text = g_strndup(call->blob + offset,
		                 strnlen(call->blob + offset,
		                         MIN(call->blob_size - offset, MAX_NAME_BYTES)));
	return interner__write(call->thread->process->model->labels, text && *text ? text : NULL);
}

/* Its text is the domain's name and then the range's. */
static void take_from_shim(const struct library_call *call, struct range_row row)
{
	const __u64 *slots = call->record->slots;

	row.domain = label_of(call, 0);
	row.name = call->blob ? label_of(call, strnlen(call->blob, call->blob_size) + 1) : NONE;
	take_nvtx(call->thread->process, (enum nvtx_event)slots[SLOT_SIZE], row, slots[SLOT_OTHER],
	          slots[SLOT_SUBJECT]);
}

static void take_nccl(const struct library_call *call, struct range_row row)
{
	/* By ncclDataType_t. */
	static const uint8_t sizes[] = { 1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1 };
	const __u64 *slots = call->record->slots;
	uint32_t type = slots[SLOT_COUNT];

	row.kind = RANGE_NCCL;
	row.name = interner__write(call->thread->process->model->labels, call->api->symbol);
	if (type >= G_N_ELEMENTS(sizes) ||
	    __builtin_mul_overflow(slots[SLOT_SIZE], sizes[type], &row.bytes))
		row.bytes = NONE;
	row.communicator = (int64_t)slots[SLOT_SUBJECT];
	if (call->record->header.flags & CALL_HAS_OUTPUTS && (int32_t)slots[SLOT_OTHER] >= 0)
		row.rank = (int32_t)slots[SLOT_OTHER];
	write_range(call->thread->process, row, row.start_ns);
}

/* A call that is no deeper in the stack than this one has ended, and we did not see when. */
static void abandon_deeper(struct process *process, int64_t thread, uint64_t stack_pointer)
{
	struct ranges *ranges = ranges_of(process);
	GArray *nested = g_hash_table_lookup(ranges->nested, KEY(thread << 2 | RANGE_PROBE));

	for (; nested && nested->len &&
	       g_array_index(nested, struct open_range, nested->len - 1).key <= stack_pointer;
	     ranges->open--) {
		write_range(process, g_array_index(nested, struct open_range, nested->len - 1).row,
		            NONE);
		g_array_set_size(nested, nested->len - 1);
	}
}

static void take_probe(const struct library_call *call, struct range_row row)
{
	struct process *process = call->thread->process;
	uint64_t stack_pointer = call->record->slots[SLOT_STACK_POINTER];

	row.kind = RANGE_PROBE;
	if (!call->record->start_ns) {
		row.result = call->record->header.result;
		pop(process, row, stack_pointer);
		return;
	}
	row.name = interner__write(process->model->labels, call->api->symbol);
	abandon_deeper(process, row.thread, stack_pointer);
	push(process, row, stack_pointer);
}

/*
 * A library's first NVTX call goes to a stub, which sets NVTX up and calls the function again:
 * from deeper in the stack, or by a jump. The register that held the stub's address is then 0.
 */
static bool repeats_first_call(struct ranges *ranges, const struct call_record *call)
{
	struct call_record *first = &ranges->first_call;
	uint64_t was = first->slots[SLOT_STACK_POINTER], is = call->slots[SLOT_STACK_POINTER];

	if (g_hash_table_add(ranges->called, KEY(call->header.api))) {
		*first = *call;
		return false;
	}
	if (first->header.tid != call->header.tid)
		return false;
	first->header.tid = 0;
	return first->header.api == call->header.api &&
	       first->slots[SLOT_BLOB] == call->slots[SLOT_BLOB] &&
	       first->slots[SLOT_OTHER] == call->slots[SLOT_OTHER] &&
	       (is < was || (is == was && first->header.result && !call->header.result));
}

void ranges__take(const struct library_call *call)
{
	const struct call_record *record = call->record;
	struct process *process = call->thread->process;
	enum operation operation = call->api->variant.export->operation;
	struct range_row row = blank_range;

	if (record->header.flags & CALL_FOLLOWS_LOSS || ranges_of(process)->open == MAX_OPEN)
		ranges__close(process);
	row.start_ns = (int64_t)(record->start_ns ?: record->end_ns);
	row.thread = call->thread->id;
	if (operation == OP_PROBE) {
		take_probe(call, row);
	} else if (operation == OP_NCCL) {
		take_nccl(call, row);
	} else if (operation == OP_NVTX_SHIM) {
		take_from_shim(call, row);
	} else if (!repeats_first_call(ranges_of(process), record)) {
		row.name = label_of(call, 0);
		take_nvtx(process, (enum nvtx_event)(operation - OP_NVTX_MARK), row,
		          record->slots[SLOT_OTHER], 0);
	}
}
