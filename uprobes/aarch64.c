/* Decodes arm64 for the site proof. The kernel simulates branches, `adr` and `adrp`. */
#include "uprobes/machine.h"

enum {
	LINK = 30,
	SP = 31,
	ARGUMENTS = 0xff,
};

/* -1 unless it is a general register, and not the one that reads as zero. */
static int number_of(arm64_reg name)
{
	if (name >= ARM64_REG_W0 && name <= ARM64_REG_W30)
		return (int)(name - ARM64_REG_W0);
	if (name >= ARM64_REG_X0 && name <= ARM64_REG_X28)
		return (int)(name - ARM64_REG_X0);
	if (name == ARM64_REG_X29 || name == ARM64_REG_X30)
		return name == ARM64_REG_X29 ? LINK - 1 : LINK;
	return name == ARM64_REG_SP || name == ARM64_REG_WSP ? SP : -1;
}

static int register_of(const cs_arm64_op *operand)
{
	return operand->type == ARM64_OP_REG ? number_of(operand->reg) : -1;
}

static bool is_int(const cs_arm64_op *operand)
{
	return operand->type == ARM64_OP_REG && operand->reg >= ARM64_REG_W0 &&
	       operand->reg <= ARM64_REG_W30;
}

static bool is_plain(const cs_arm64_op *operand)
{
	return !operand->shift.value && operand->ext == ARM64_EXT_INVALID;
}

static void mark_written(struct instruction *out, const cs_arm64_op *operand)
{
	if (register_of(operand) >= 0)
		out->writes |= BIT(register_of(operand));
}

static void describe_move(struct instruction *out, const cs_arm64_op *to, const cs_arm64_op *from)
{
	mark_written(out, to);
	out->destination = register_of(to);
	out->source = register_of(from);
	if (out->destination < 0 || !is_plain(from))
		return;
	if (out->source >= 0) {
		out->effect = EFFECT_COPY;
	} else if (from->type == ARM64_OP_IMM || from->reg == ARM64_REG_WZR ||
	           from->reg == ARM64_REG_XZR) {
		out->effect = EFFECT_CONSTANT;
		out->immediate = from->type == ARM64_OP_IMM ? (uint32_t)from->imm : 0;
	}
}

static void describe_comparison(struct instruction *out, const cs_insn *in)
{
	const cs_arm64_op *left = in->detail->arm64.operands, *right = left + 1;

	out->writes_flags = true;
	if (in->id == ARM64_INS_CMP && is_int(left) && right->type == ARM64_OP_IMM &&
	    is_plain(right)) {
		out->effect = EFFECT_COMPARE;
		out->source = register_of(left);
		out->immediate = (uint32_t)right->imm;
	}
}

static void describe_arithmetic(struct instruction *out, const cs_insn *in)
{
	const cs_arm64_op *to = in->detail->arm64.operands, *by = to + 2;

	out->writes_flags = in->detail->arm64.update_flags;
	if ((in->id == ARM64_INS_ADD || in->id == ARM64_INS_SUB) && register_of(to) == SP &&
	    register_of(to + 1) == SP && by->type == ARM64_OP_IMM && is_plain(by))
		out->stack_growth = (int)(in->id == ARM64_INS_SUB ? by->imm : -by->imm);
	else
		mark_written(out, to);
}

/* One or two registers, then the address, then what is added to its base afterwards, if anything.
 */
static void describe_access(struct instruction *out, const cs_insn *in, bool is_store,
                            int registers)
{
	const cs_arm64 *detail = &in->detail->arm64;
	const cs_arm64_op *first = detail->operands, *address = first + registers;
	int base = address->type == ARM64_OP_MEM ? number_of(address->mem.base) : -1;
	bool is_constant = base >= 0 && address->mem.index == ARM64_REG_INVALID;
	bool adds_afterwards = detail->op_count > registers + 1;

	for (int i = 0; i < registers && !is_store; i++)
		mark_written(out, first + i);
	if (base == SP && adds_afterwards)
		out->stack_growth = (int)-address[1].imm;
	else if (base == SP && detail->writeback)
		out->stack_growth = -address->mem.disp;
	else if (base >= 0 && (detail->writeback || adds_afterwards))
		out->writes |= BIT(base);
	if (is_store && base == SP && is_constant && !adds_afterwards) {
		int width = first->reg >= ARM64_REG_Q0 && first->reg <= ARM64_REG_Q31 ? 16 : 8;

		out->stack_store_end =
			(detail->writeback ? 0 : address->mem.disp) + registers * width;
	} else {
		out->writes_memory = is_store;
	}
	if ((in->id == ARM64_INS_LDR || in->id == ARM64_INS_STR) && is_int(first) && is_constant &&
	    !detail->writeback && !adds_afterwards) {
		out->effect = is_store ? EFFECT_STORE : EFFECT_LOAD;
		out->destination = is_store ? base : register_of(first);
		out->source = is_store ? register_of(first) : base;
		out->immediate = (uint32_t)address->mem.disp;
	}
}

static void describe_branch(struct instruction *out, const cs_insn *in)
{
	const cs_arm64 *detail = &in->detail->arm64;
	bool tests_zero = in->id == ARM64_INS_CBZ || in->id == ARM64_INS_CBNZ;
	bool is_always = in->id == ARM64_INS_B &&
	                 (detail->cc == ARM64_CC_INVALID || detail->cc >= ARM64_CC_AL);

	out->emulated = true;
	out->target = (uint64_t)detail->operands[detail->op_count - 1].imm;
	out->flow = in->id == ARM64_INS_BL ? FLOW_CALL : is_always ? FLOW_JUMP : FLOW_BRANCH;
	if (in->id == ARM64_INS_B && (detail->cc == ARM64_CC_EQ || detail->cc == ARM64_CC_NE)) {
		out->condition = detail->cc == ARM64_CC_EQ ? IF_EQUAL : IF_NOT_EQUAL;
	} else if (tests_zero && is_int(detail->operands)) {
		out->condition = in->id == ARM64_INS_CBZ ? IF_EQUAL : IF_NOT_EQUAL;
		out->tests_source = true;
		out->source = register_of(detail->operands);
	}
}

static void describe(csh capstone, struct instruction *out, const cs_insn *in)
{
	const cs_arm64_op *operands = in->detail->arm64.operands;

	switch (in->id) {
	case ARM64_INS_NOP:
		break;
	case ARM64_INS_HINT: /* a landing pad, or the signing of a return address */
		out->unprobeable = true;
		out->writes = BIT(LINK) | BIT(17);
		break;
	case ARM64_INS_ADR:
	case ARM64_INS_ADRP:
		out->emulated = true;
		mark_written(out, operands);
		break;
	case ARM64_INS_MOV:
	case ARM64_INS_MOVZ:
		describe_move(out, operands, operands + 1);
		break;
	case ARM64_INS_CCMN:
	case ARM64_INS_CCMP:
	case ARM64_INS_CMN:
	case ARM64_INS_CMP:
	case ARM64_INS_TST:
		describe_comparison(out, in);
		break;
	case ARM64_INS_ADD:
	case ARM64_INS_AND:
	case ARM64_INS_EOR:
	case ARM64_INS_MOVK:
	case ARM64_INS_MOVN:
	case ARM64_INS_ORR:
	case ARM64_INS_SUB:
		describe_arithmetic(out, in);
		break;
	case ARM64_INS_LDP:
	case ARM64_INS_STP:
		describe_access(out, in, in->id == ARM64_INS_STP, 2);
		break;
	case ARM64_INS_LDR:
	case ARM64_INS_LDRB:
	case ARM64_INS_LDUR:
		describe_access(out, in, false, 1);
		break;
	case ARM64_INS_STR:
	case ARM64_INS_STUR:
		describe_access(out, in, true, 1);
		break;
	case ARM64_INS_B:
	case ARM64_INS_BL:
	case ARM64_INS_CBNZ:
	case ARM64_INS_CBZ:
	case ARM64_INS_TBNZ:
	case ARM64_INS_TBZ:
		describe_branch(out, in);
		break;
	case ARM64_INS_BLR:
	case ARM64_INS_BR:
		out->flow = in->id == ARM64_INS_BLR ? FLOW_INDIRECT_CALL : FLOW_INDIRECT_JUMP;
		break;
	case ARM64_INS_RET:
		/* Simulated too, but by older kernels without regard to a guarded control stack. */
		out->flow = FLOW_RETURN;
		break;
	case ARM64_INS_BRK:
	case ARM64_INS_HLT:
		out->flow = FLOW_TRAP;
		out->unprobeable = true;
		break;
	default:
		/* The kernel refuses some, such as exclusive loads. */
		describe_unknown(out);
		out->unprobeable = true;
	}
}

const struct machine aarch64 = {
	CS_ARCH_ARM64,
	CS_MODE_LITTLE_ENDIAN,
	{ .arguments = ARGUMENTS,
	  .first_argument = 0,
	  .second_argument = 1,
	  .result = 0,
	  .stack_pointer = SP },
	describe,
};
