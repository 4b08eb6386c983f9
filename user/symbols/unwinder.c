#include "user/symbols/unwinder.h"

#include "user/symbols/call_frames.h"
#include "user/symbols/modules.h"
#include "user/symbols/python_codes.h"

enum {
	MAX_NATIVE_FRAMES = 2048,
	MAX_UNFINISHED = 512, /* far more than there can be at once, unless their ends were lost */
};

struct pieces {
	uint64_t time_ns;
	GArray *pages;
	GArray *python_frames;
	struct kernel_piece kernel;
};

struct unwinder {
	struct address_spaces *spaces;
	__u64 *code_epoch;
	struct locations *locations;
	struct modules *modules;
	struct python_codes *codes;
	GHashTable *unfinished; /* by thread and purpose */
};

/* The native frames, and which of their locations belong to a call of the interpreter. */
struct native_stack {
	GPtrArray *locations;
	GArray *evaluations;
	bool is_whole;
};

struct span {
	guint first, end;
};

void stack__free(struct stack *stack)
{
	g_ptr_array_unref(stack->locations);
	g_free(stack);
}

static void pieces__free(struct pieces *pieces)
{
	g_array_unref(pieces->pages);
	g_array_unref(pieces->python_frames);
	g_free(pieces);
}

struct unwinder *unwinder__new(struct address_spaces *spaces, __u64 *code_epoch)
{
	struct locations *locations = locations__new();
	struct unwinder unwinder = { spaces,
		                     code_epoch,
		                     locations,
		                     modules__new(locations),
		                     python_codes__new(locations),
		                     integer_map_new(pieces__free) };

	return g_memdup2(&unwinder, sizeof(unwinder));
}

void unwinder__free(struct unwinder *unwinder)
{
	g_hash_table_unref(unwinder->unfinished);
	python_codes__free(unwinder->codes);
	modules__free(unwinder->modules);
	locations__free(unwinder->locations);
	g_free(unwinder);
}

static void unwind(struct unwinder *unwinder, const struct pieces *pieces,
                   const struct end_piece *end, struct native_stack *native)
{
	struct stack_memory memory = { (const void *)pieces->pages->data, pieces->pages->len };
	struct frame_state state = frame_state__from_saved(end->registers);
	enum unwinding outcome = UNWOUND;
	struct mapping mapping;

	while (outcome == UNWOUND && native->locations->len < MAX_NATIVE_FRAMES) {
		uint64_t address = state.registers[REGISTER_PC] - !state.was_interrupted;

		if (!address_spaces__find(unwinder->spaces, (pid_t)end->pid, (int64_t)end->taken_ns,
		                          address, &mapping))
			return;
		if (!mapping.binary) {
			g_ptr_array_add(
				native->locations,
				locations__intern(unwinder->locations,
			                          (struct location_row){ .kind = "native" }));
			return;
		}

		const struct place *place =
			modules__place(unwinder->modules, mapping.binary,
		                       address - mapping.start + mapping.offset);
		struct span span = { native->locations->len,
			             native->locations->len + place->count };

		for (guint i = 0; i < place->count; i++)
			g_ptr_array_add(native->locations, place->locations[i]);
		if (place->runs_python)
			g_array_append_val(native->evaluations, span);
		outcome = frame_state__unwind(&state, place->rules, memory);
	}
	native->is_whole = outcome == UNWOUND_TO_END;
}

static void add_native(struct stack *stack, const struct native_stack *native, guint first,
                       guint end)
{
	for (guint i = first; i < end; i++)
		g_ptr_array_add(stack->locations, native->locations->pdata[i]);
}

/* Adds the frames that one call of the interpreter runs, and gives the index after them. */
static guint add_python(struct unwinder *unwinder, struct stack *stack, const GArray *frames,
                        guint next)
{
	while (next < frames->len) {
		const struct frame_piece *frame =
			&g_array_index(frames, struct frame_piece, next++);

		if (frame->code)
			g_ptr_array_add(stack->locations,
			                python_codes__locate(unwinder->codes, frame));
		if (frame->is_entry)
			break;
	}
	return next;
}

static const char *module_at(const struct native_stack *native, guint index)
{
	return ((struct location_row *)native->locations->pdata[index])->module;
}

/* The flag is the whole interpreter's. The collecting thread is one that runs its code. */
static bool is_collecting(const struct end_piece *end, const struct native_stack *native)
{
	return end->flags & STACK_COLLECTS_GARBAGE && end->header.purpose == STACK_OF_SAMPLE &&
	       native->evaluations->len &&
	       module_at(native, 0) ==
	               module_at(native, g_array_index(native->evaluations, struct span, 0).first);
}

/* Each call of the interpreter gives way to the Python frames that it runs. */
static void merge(struct unwinder *unwinder, const struct end_piece *end,
                  const struct native_stack *native, const GArray *frames, struct stack *stack)
{
	bool python_is_whole = !(end->flags & STACK_PYTHON_CUT_OFF);
	guint native_done = 0, python_done = 0;
	int surplus = (int)native->evaluations->len;

	FOR_EACH_ITEM(struct frame_piece, frame, frames)
		surplus -= frame->is_entry != 0;
	/* The innermost call may not have its frame yet, so whole stacks are matched from outside.
	 */
	if (!native->is_whole || !python_is_whole)
		surplus = 0;
	FOR_EACH_ITEM(struct span, span, native->evaluations) {
		if (surplus > 0 || python_done == frames->len) {
			surplus--;
			continue;
		}
		add_native(stack, native, native_done, span->first);
		if (!python_done && is_collecting(end, native))
			g_ptr_array_add(stack->locations,
			                locations__marker(unwinder->locations, GARBAGE_COLLECTION));
		for (; surplus < 0; surplus++)
			python_done = add_python(unwinder, stack, frames, python_done);
		python_done = add_python(unwinder, stack, frames, python_done);
		native_done = span->end;
	}
	add_native(stack, native, native_done, native->locations->len);
	while (python_done < frames->len)
		python_done = add_python(unwinder, stack, frames, python_done);
	if (!native->is_whole || !python_is_whole)
		g_ptr_array_add(stack->locations, locations__marker(unwinder->locations, CUT_OFF));
}

static struct stack *finish(struct unwinder *unwinder, const struct pieces *pieces,
                            const struct end_piece *end)
{
	struct stack *stack = g_new(struct stack, 1);
	g_autoptr(GPtrArray) locations = g_ptr_array_new();
	g_autoptr(GArray) evaluations = ARRAY_OF(struct span);
	struct native_stack native = { locations, evaluations };

	*stack = (struct stack){ end->header.purpose,
		                 (pid_t)end->pid,
		                 (pid_t)end->header.tid,
		                 (int64_t)end->header.time_ns,
		                 end->flags & STACK_OF_STRANGER,
		                 .locations = g_ptr_array_new() };
	memcpy(stack->name, end->name, sizeof(end->name));
	for (int64_t i = 0; i < MIN(pieces->kernel.size / 8, MAX_KERNEL_FRAMES); i++)
		g_ptr_array_add(stack->locations,
		                modules__kernel_location(unwinder->modules,
		                                         pieces->kernel.addresses[i] - (i > 0)));
	if (end->flags & STACK_HAS_REGISTERS) {
		unwind(unwinder, pieces, end, &native);
		merge(unwinder, end, &native, pieces->python_frames, stack);
	}
	return stack;
}

/* A second attempt at the same stack begins with a page that is not above the last. */
static bool continues(const struct pieces *pieces, const struct piece_header *piece)
{
	const GArray *pages = pieces->pages;

	return pieces->time_ns == piece->time_ns &&
	       (piece->type != PIECE_PAGE ||
	        (!pieces->python_frames->len && pages->len < MAX_STACK_PAGES &&
	         (!pages->len || g_array_index(pages, struct page_piece, pages->len - 1).address <
	                                 ((const struct page_piece *)piece)->address)));
}

static struct pieces *pieces_for(struct unwinder *unwinder, void *key,
                                 const struct piece_header *piece)
{
	struct pieces *pieces = g_hash_table_lookup(unwinder->unfinished, key);

	if (pieces && continues(pieces, piece))
		return pieces;
	if (g_hash_table_size(unwinder->unfinished) == MAX_UNFINISHED)
		g_hash_table_remove_all(unwinder->unfinished);
	pieces = g_new(struct pieces, 1);
	*pieces = (struct pieces){ piece->time_ns, ARRAY_OF(struct page_piece),
		                   ARRAY_OF(struct frame_piece) };
	g_hash_table_insert(unwinder->unfinished, key, pieces);
	return pieces;
}

struct stack *unwinder__take(struct unwinder *unwinder, const struct piece_header *piece)
{
	void *key = KEY((uint64_t)piece->tid << 8 | piece->purpose);
	struct pieces *pieces = pieces_for(unwinder, key, piece);
	struct stack *stack = NULL;

	switch (piece->type) {
	case PIECE_PAGE:
		g_array_append_vals(pieces->pages, piece, 1);
		break;
	case PIECE_PYTHON_CODE:
		*unwinder->code_epoch += !python_codes__add(unwinder->codes, (const void *)piece);
		break;
	case PIECE_PYTHON_FRAME:
		g_array_append_vals(pieces->python_frames, piece,
		                    pieces->python_frames->len < MAX_PYTHON_FRAMES);
		break;
	case PIECE_KERNEL_FRAMES:
		pieces->kernel = *(const struct kernel_piece *)piece;
		break;
	default:
		stack = finish(unwinder, pieces, (const void *)piece);
		g_hash_table_remove(unwinder->unfinished, key);
	}
	return stack;
}
