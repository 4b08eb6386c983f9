/* Decodes x86-64 for the site proof. */
#include "uprobes/machine.h"

#include <glib.h>

/* In the order of struct pt_regs. */
enum {
	R15,
	R14,
	R13,
	R12,
	RBP,
	RBX,
	R11,
	R10,
	R9,
	R8,
	RAX,
	RCX,
	RDX,
	RSI,
	RDI,
	RSP = 19
};

#define ARGUMENTS (BIT(RDI) | BIT(RSI) | BIT(RDX) | BIT(RCX) | BIT(R8) | BIT(R9))
#define NAMED(x) X86_REG_R##x, X86_REG_E##x, X86_REG_##x
#define NUMBERED(n) X86_REG_R##n, X86_REG_R##n##D, X86_REG_R##n##W, X86_REG_R##n##B

static const x86_reg register_names[][5] = {
	[R15] = { NUMBERED(15) },
	[R14] = { NUMBERED(14) },
	[R13] = { NUMBERED(13) },
	[R12] = { NUMBERED(12) },
	[R11] = { NUMBERED(11) },
	[R10] = { NUMBERED(10) },
	[R9] = { NUMBERED(9) },
	[R8] = { NUMBERED(8) },
	[RAX] = { NAMED(AX), X86_REG_AL, X86_REG_AH },
	[RBX] = { NAMED(BX), X86_REG_BL, X86_REG_BH },
	[RCX] = { NAMED(CX), X86_REG_CL, X86_REG_CH },
	[RDX] = { NAMED(DX), X86_REG_DL, X86_REG_DH },
	[RBP] = { NAMED(BP), X86_REG_BPL },
	[RSI] = { NAMED(SI), X86_REG_SIL },
	[RDI] = { NAMED(DI), X86_REG_DIL },
	[RSP] = { NAMED(SP), X86_REG_SPL },
};

/* -1 unless the operand is a general register. */
static int register_of(const cs_x86_op *operand)
{
	if (operand->type != X86_OP_REG || operand->reg == X86_REG_INVALID)
		return -1;
	for (size_t number = 0; number < G_N_ELEMENTS(register_names); number++)
		for (size_t i = 0; i < G_N_ELEMENTS(register_names[0]); i++)
			if (register_names[number][i] == operand->reg)
				return (int)number;
	return -1;
}

static void mark_written(struct instruction *out, const cs_x86_op *operand)
{
	int number = register_of(operand);

	if (number >= 0)
		out->writes |= BIT(number);
	out->writes_memory |= operand->type == X86_OP_MEM;
}

/* -1 unless the operand is an int at a constant distance from a register. */
static int base_of(const cs_x86_op *operand)
{
	if (operand->type != X86_OP_MEM || operand->size != 4 ||
	    operand->mem.index != X86_REG_INVALID || operand->mem.segment != X86_REG_INVALID)
		return -1;
	return register_of(&(cs_x86_op){ .type = X86_OP_REG, .reg = operand->mem.base });
}

static void describe_move(struct instruction *out, const cs_x86_op *to, const cs_x86_op *from)
{
	mark_written(out, to);
	out->destination = register_of(to);
	out->source = register_of(from);
	if (base_of(to) >= 0) {
		out->effect = EFFECT_STORE;
		out->destination = base_of(to);
		out->immediate = (uint32_t)to->mem.disp;
		return;
	}
	if (out->destination < 0 || to->size < 4)
		return;
	if (out->source >= 0) {
		out->effect = EFFECT_COPY;
	} else if (from->type == X86_OP_IMM) {
		out->effect = EFFECT_CONSTANT;
		out->immediate = (uint32_t)from->imm;
	} else if (base_of(from) >= 0) {
		out->effect = EFFECT_LOAD;
		out->source = base_of(from);
		out->immediate = (uint32_t)from->mem.disp;
	}
}

static void describe_comparison(struct instruction *out, const cs_insn *in)
{
	const cs_x86_op *left = &in->detail->x86.operands[0], *right = left + 1;

	out->writes_flags = true;
	out->source = register_of(left);
	if (out->source < 0 || left->size != 4)
		return;
	if (in->id == X86_INS_TEST && right->type == X86_OP_REG && right->reg == left->reg) {
		out->effect = EFFECT_COMPARE;
	} else if (in->id == X86_INS_CMP && right->type == X86_OP_IMM) {
		out->effect = EFFECT_COMPARE;
		out->immediate = (uint32_t)right->imm;
	}
}

static void describe_arithmetic(struct instruction *out, const cs_insn *in)
{
	const cs_x86_op *to = &in->detail->x86.operands[0], *by = to + 1;
	bool adds = in->id == X86_INS_ADD || in->id == X86_INS_SUB;

	out->writes_flags = true;
	if (adds && register_of(to) == RSP && to->size == 8 && by->type == X86_OP_IMM &&
	    by->imm > G_MININT16 && by->imm < G_MAXINT16) {
		out->stack_growth = (int)(in->id == X86_INS_SUB ? by->imm : -by->imm);
		return;
	}
	mark_written(out, to);
	if (in->id == X86_INS_XOR && to->size >= 4 && register_of(to) >= 0 &&
	    register_of(to) == register_of(by)) {
		out->effect = EFFECT_CONSTANT;
		out->destination = register_of(to);
	}
}

static void describe_transfer(struct instruction *out, const cs_insn *in)
{
	const cs_x86_op *to = &in->detail->x86.operands[0];
	uint8_t first = in->bytes[0];

	if (to->type != X86_OP_IMM) {
		out->flow = in->id == X86_INS_CALL ? FLOW_INDIRECT_CALL : FLOW_INDIRECT_JUMP;
		if (to->type == X86_OP_MEM && to->mem.base == X86_REG_RIP)
			out->target = out->next + (uint64_t)to->mem.disp;
		return;
	}
	out->target = (uint64_t)to->imm;
	/* The opcodes of branch_setup_xol_ops() in the kernel, without prefixes. */
	out->emulated = first == 0xe8 || first == 0xe9 || first == 0xeb || first == 0x0f ||
	                (first & 0xf0) == 0x70;
	if (in->id == X86_INS_CALL)
		out->flow = FLOW_CALL;
	else if (in->id == X86_INS_JMP)
		out->flow = FLOW_JUMP;
	else
		out->flow = FLOW_BRANCH;
	if (in->id == X86_INS_JE)
		out->condition = IF_EQUAL;
	else if (in->id == X86_INS_JNE)
		out->condition = IF_NOT_EQUAL;
	if (!out->emulated)
		out->writes = BIT(RCX); /* loop */
}

static void describe_push_or_pop(struct instruction *out, const cs_insn *in)
{
	const cs_x86 *x86 = &in->detail->x86;

	if (x86->prefix[2]) { /* a 16-bit operand */
		describe_unknown(out);
	} else if (in->id == X86_INS_POP) {
		out->stack_growth = -8;
		mark_written(out, &x86->operands[0]);
	} else {
		out->stack_growth = 8;
		/* As push_setup_xol_ops() has it: one byte, or REX.B and one byte. */
		out->emulated = (in->bytes[in->size - 1] & 0xf8) == 0x50 &&
		                (in->size == 1 || (in->size == 2 && in->bytes[0] == 0x41));
	}
}

static void describe(csh capstone, struct instruction *out, const cs_insn *in)
{
	const cs_x86_op *operands = in->detail->x86.operands;

	switch (in->id) {
	case X86_INS_NOP:
		/* The kernel rewrites a probed 5-byte nop into a call that clobbers the red zone.
		 */
		out->unprobeable = in->size == 5;
		break;
	case X86_INS_ENDBR64:
		out->unprobeable = true;
		break;
	case X86_INS_MOV:
		describe_move(out, &operands[0], &operands[1]);
		break;
	case X86_INS_LEA:
	case X86_INS_MOVABS:
	case X86_INS_MOVSX:
	case X86_INS_MOVSXD:
	case X86_INS_MOVZX:
		mark_written(out, &operands[0]);
		break;
	case X86_INS_CMP:
	case X86_INS_TEST:
		describe_comparison(out, in);
		break;
	case X86_INS_ADD:
	case X86_INS_AND:
	case X86_INS_OR:
	case X86_INS_SUB:
	case X86_INS_XOR:
		describe_arithmetic(out, in);
		break;
	case X86_INS_POP:
	case X86_INS_PUSH:
		describe_push_or_pop(out, in);
		break;
	case X86_INS_LEAVE:
		out->writes = BIT(RSP) | BIT(RBP);
		break;
	case X86_INS_RET:
		out->flow = FLOW_RETURN;
		break;
	case X86_INS_HLT:
	case X86_INS_INT3:
	case X86_INS_UD2:
		out->flow = FLOW_TRAP;
		out->unprobeable = true;
		break;
	default:
		if (in->id == X86_INS_CALL || cs_insn_group(capstone, in, CS_GRP_JUMP) ||
		    cs_insn_group(capstone, in, CS_GRP_BRANCH_RELATIVE))
			describe_transfer(out, in);
		else
			describe_unknown(out);
	}
}

const struct machine x86_64 = {
	CS_ARCH_X86,
	CS_MODE_64,
	{ .arguments = ARGUMENTS,
	  .first_argument = RDI,
	  .second_argument = RSI,
	  .result = RAX,
	  .stack_pointer = RSP },
	describe,
};
