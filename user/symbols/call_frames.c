#include "user/symbols/call_frames.h"

#include <dwarf.h>

enum {
	MAX_OPERANDS = 16
};

struct evaluation {
	const struct frame_state *state;
	struct stack_memory memory;
	uint64_t frame_address;
	uint64_t operands[MAX_OPERANDS];
	int depth;
};

struct frame_state frame_state__from_saved(const __u64 saved[SAVED_REGISTERS])
{
	struct frame_state state = { .was_interrupted = true };

#ifdef __aarch64__
	memcpy(state.registers, saved, sizeof(state.registers));
#else
	/* Each DWARF register's word in struct pt_regs. */
	static const uint8_t words[REGISTERS] = { 10, 12, 11, 5, 13, 14, 4, 19, 9,
		                                  8,  7,  6,  3, 2,  1,  0, 16 };

	for (int i = 0; i < REGISTERS; i++)
		state.registers[i] = saved[words[i]];
#endif
	return state;
}

static bool load(struct stack_memory memory, uint64_t address, uint64_t *word)
{
	if (!memory.count)
		return false;
	/* A missing page moves the later ones down. */
	for (size_t i = MIN((address - memory.pages->address) / STACK_PAGE_BYTES + 1, memory.count);
	     i--;) {
		uint64_t within = address - memory.pages[i].address;

		if (within <= STACK_PAGE_BYTES - sizeof(*word)) {
			memcpy(word, memory.pages[i].bytes + within, sizeof(*word));
			return true;
		}
	}
	return false;
}

static bool push(struct evaluation *evaluation, uint64_t value)
{
	if (evaluation->depth == MAX_OPERANDS)
		return false;
	evaluation->operands[evaluation->depth++] = value;
	return true;
}

static bool push_register(struct evaluation *evaluation, uint64_t number, uint64_t offset)
{
	return number < REGISTERS &&
	       push(evaluation, evaluation->state->registers[number] + offset);
}

static bool combine(uint8_t operation, uint64_t *left, uint64_t right)
{
	switch (operation) {
	case DW_OP_plus:
		*left += right;
		return true;
	case DW_OP_minus:
		*left -= right;
		return true;
	case DW_OP_mul:
		*left *= right;
		return true;
	case DW_OP_and:
		*left &= right;
		return true;
	case DW_OP_shl:
		*left <<= right & 63;
		return true;
	case DW_OP_ge:
		*left = (int64_t)*left >= (int64_t)right;
		return true;
	default:
		return false;
	}
}

/* What compilers, linkers and libc's signal frames use. */
static bool execute(struct evaluation *evaluation, const Dwarf_Op *op)
{
	if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
		return push(evaluation, op->atom - DW_OP_lit0);
	if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
		return push(evaluation, op->number);
	if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
		return push_register(evaluation, op->atom - DW_OP_breg0, op->number);
	if (op->atom == DW_OP_bregx || op->atom == DW_OP_regx)
		return push_register(evaluation, op->number,
		                     op->atom == DW_OP_bregx ? op->number2 : 0);
	if (op->atom == DW_OP_call_frame_cfa)
		return push(evaluation, evaluation->frame_address);
	if (!evaluation->depth)
		return false;

	uint64_t *top = &evaluation->operands[evaluation->depth - 1];

	if (op->atom == DW_OP_deref)
		return load(evaluation->memory, *top, top);
	if (op->atom == DW_OP_plus_uconst)
		return combine(DW_OP_plus, top, op->number);
	return op->atom == DW_OP_stack_value ||
	       (--evaluation->depth && combine(op->atom, top - 1, *top));
}

static bool evaluate(struct evaluation *evaluation, const Dwarf_Op *ops, size_t count,
                     uint64_t *result)
{
	evaluation->depth = 0;
	for (size_t i = 0; i < count; i++)
		if (!execute(evaluation, &ops[i]))
			return false;
	if (evaluation->depth)
		*result = evaluation->operands[evaluation->depth - 1];
	return evaluation->depth;
}

/* A rule gives the register's value, or where it was saved. */
static bool restore(struct evaluation *evaluation, const Dwarf_Op *ops, size_t count,
                    uint64_t *value)
{
	uint8_t last = ops[count - 1].atom;
	uint64_t result;

	if (!evaluate(evaluation, ops, count, &result))
		return false;
	if (last != DW_OP_stack_value && last != DW_OP_regx)
		return load(evaluation->memory, result, value);
	*value = result;
	return true;
}

enum unwinding frame_state__unwind(struct frame_state *state, Dwarf_Frame *rules,
                                   struct stack_memory memory)
{
	struct evaluation evaluation = { state, memory };
	struct frame_state caller = *state;
	Dwarf_Op room[3], *ops;
	size_t count;

	if (!rules ||
	    dwarf_frame_info(rules, NULL, NULL, &caller.was_interrupted) !=
	            REGISTER_RETURN_ADDRESS ||
	    dwarf_frame_cfa(rules, &ops, &count) ||
	    !evaluate(&evaluation, ops, count, &evaluation.frame_address))
		return UNWINDING_FAILED;
	caller.registers[REGISTER_STACK_POINTER] = evaluation.frame_address;
	for (int i = REGISTER_RETURN_ADDRESS + 1; i--;) {
		if (dwarf_frame_register(rules, i, room, &ops, &count))
			return UNWINDING_FAILED;
		/* On arm64 the innermost function may still have its return address in a register.
		 */
		if (i == REGISTER_RETURN_ADDRESS && !count &&
		    (ops || i == REGISTER_PC || !state->was_interrupted))
			return ops ? UNWOUND_TO_END : UNWINDING_FAILED;
		/* A register that has been popped again can have a rule that no longer holds. */
		if (count && !restore(&evaluation, ops, count, &caller.registers[i]) &&
		    i == REGISTER_RETURN_ADDRESS)
			return UNWINDING_FAILED;
	}
	caller.registers[REGISTER_PC] =
		caller.registers[REGISTER_RETURN_ADDRESS] & USER_ADDRESS_MASK;
	if (!caller.was_interrupted && !state->was_interrupted &&
	    caller.registers[REGISTER_STACK_POINTER] <= state->registers[REGISTER_STACK_POINTER])
		return UNWINDING_FAILED;
	*state = caller;
	return UNWOUND;
}
