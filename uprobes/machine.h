/* What the decoder needs to know of one instruction set. */
#pragma once

#include "uprobes/instruction.h"

#include <capstone.h>

struct machine {
	cs_arch architecture;
	cs_mode mode;
	struct calling_convention convention;
	/* Only instructions that it lists are understood. Any other is taken to overwrite
	 * everything, which can fail a proof but never pass a wrong one. */
	void (*describe)(csh capstone, struct instruction *out, const cs_insn *in);
};

#define BIT(n) ((register_set)1 << (n))

static inline void describe_unknown(struct instruction *out)
{
	out->writes = ~(register_set)0;
	out->writes_flags = true;
	out->writes_memory = true;
}
