#include "uprobes/getter.h"

static bool has(register_set set, int number)
{
	return number >= 0 && set >> number & 1;
}

static register_set follow_copies(register_set holders, const struct instruction *at)
{
	bool spreads = at->effect == EFFECT_COPY && has(holders, at->source);

	holders &= ~at->writes;
	return spreads ? holders | (register_set)1 << at->destination : holders;
}

uint32_t getter__field(struct decoder *decoder, const struct code *code)
{
	const struct calling_convention *convention = decoder__convention(decoder);
	register_set object = (register_set)1 << convention->first_argument;
	register_set out = (register_set)1 << convention->second_argument;
	register_set value = 0;
	uint32_t loaded = 0, found = 0;
	bool is_prologue = true;
	struct instruction at;

	/* A compiler gives each argument one home for the whole function, in its prologue. */
	for (uint64_t offset = code->offset; decoder__read(decoder, code, offset, &at);
	     offset = at.next) {
		if (at.effect == EFFECT_STORE && has(out, at.destination) && !at.immediate) {
			if (!has(value, at.source) || (found && found != loaded))
				return 0;
			found = loaded;
		}
		value = at.flow == FLOW_NEXT ? follow_copies(value, &at) : 0;
		if (at.effect == EFFECT_LOAD && has(object, at.source)) {
			value = (register_set)1 << at.destination;
			loaded = at.immediate;
		}
		is_prologue &= at.flow == FLOW_NEXT;
		if (is_prologue) {
			object = follow_copies(object, &at);
			out = follow_copies(out, &at);
		} else if (at.flow == FLOW_CALL) {
			object &= ~convention->arguments;
			out &= ~convention->arguments;
		}
	}
	return found;
}
