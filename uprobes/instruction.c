#include "uprobes/machine.h"

#include <glib.h>

struct decoder {
	const struct machine *machine;
	csh capstone;
	cs_insn *decoded;
};

struct decoder *decoder__new(const struct machine *machine)
{
	struct decoder *decoder = g_new0(struct decoder, 1);

	decoder->machine = machine;
	if (cs_open(machine->architecture, machine->mode, &decoder->capstone) != CS_ERR_OK)
		g_error("Capstone was built without support for this processor");
	cs_option(decoder->capstone, CS_OPT_DETAIL, CS_OPT_ON);
	decoder->decoded = cs_malloc(decoder->capstone);
	return decoder;
}

void decoder__free(struct decoder *decoder)
{
	if (!decoder)
		return;
	cs_free(decoder->decoded, 1);
	cs_close(&decoder->capstone);
	g_free(decoder);
}

const struct calling_convention *decoder__convention(const struct decoder *decoder)
{
	return &decoder->machine->convention;
}

bool decoder__read(struct decoder *decoder, const struct code *code, uint64_t offset,
                   struct instruction *instruction)
{
	if (offset < code->offset || offset - code->offset >= code->size)
		return false;

	const uint8_t *bytes = code->bytes + (offset - code->offset);
	size_t left = code->size - (offset - code->offset);
	uint64_t next = offset;

	if (!cs_disasm_iter(decoder->capstone, &bytes, &left, &next, decoder->decoded))
		return false;
	*instruction = (struct instruction){ .offset = offset, .next = next };
	decoder->machine->describe(decoder->capstone, instruction, decoder->decoded);
	return true;
}
