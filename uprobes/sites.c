#include "uprobes/sites.h"

#include "uprobes/results.h"

#include <glib.h>

enum {
	MAX_STEPS = 96, /* several times the longest real stub */
	MAX_STACK_GROWTH = 8 * SITE_MAX_STACK_WORDS,
};

/* The three kinds of result that a stub may tell apart. */
enum outcome {
	SUCCESS,
	NOT_READY,
	ANY_OTHER,
};

/* The instructions that are certain to run for one outcome, and the sites among them. */
struct path {
	struct site steps[MAX_STEPS];
	int length;
	bool returns_result;
};

enum truth {
	UNKNOWN,
	NO,
	YES,
};

static register_set only(int number)
{
	return (register_set)1 << number;
}

static bool is_call(const struct instruction *instruction)
{
	return instruction->flow == FLOW_CALL || instruction->flow == FLOW_INDIRECT_CALL;
}

static uint64_t successor(const struct instruction *instruction)
{
	return instruction->flow == FLOW_JUMP ? instruction->target : instruction->next;
}

static enum truth equals(enum outcome outcome, uint32_t value)
{
	if (value == 0)
		return outcome == SUCCESS ? YES : NO;
	if (value == RESULT_NOT_READY)
		return outcome == NOT_READY ? YES : NO;
	return outcome == ANY_OTHER ? UNKNOWN : NO;
}

static register_set track_result(register_set holders, const struct instruction *instruction,
                                 enum outcome outcome)
{
	bool spreads =
		(instruction->effect == EFFECT_COPY && holders & only(instruction->source)) ||
		(instruction->effect == EFFECT_CONSTANT &&
	         equals(outcome, instruction->immediate) == YES);

	holders &= ~instruction->writes;
	return spreads ? holders | only(instruction->destination) : holders;
}

static struct site site_at(const struct instruction *instruction, register_set holders,
                           int preferred)
{
	return (struct site){
		.found = instruction->emulated && holders,
		.offset = instruction->offset,
		.result_register =
			holders & only(preferred) ? preferred : g_bit_nth_lsf(holders, -1),
		.on_call = instruction->flow == FLOW_CALL,
	};
}

/* Follows one outcome from the table call until it returns or its way is no longer certain. */
static void follow(struct decoder *decoder, const struct code *code, uint64_t offset,
                   enum outcome outcome, struct path *path)
{
	int result = decoder__convention(decoder)->result;
	register_set holders = only(result);
	enum truth equal = UNKNOWN;
	struct instruction at;

	*path = (struct path){ 0 };
	while (path->length < MAX_STEPS && decoder__read(decoder, code, offset, &at)) {
		path->steps[path->length++] = site_at(&at, holders, result);
		if (at.effect == EFFECT_COMPARE && holders & only(at.source))
			equal = equals(outcome, at.immediate);
		else if (at.writes_flags)
			equal = UNKNOWN;

		enum truth tested = !at.tests_source            ? equal
		                    : holders & only(at.source) ? equals(outcome, 0)
		                                                : UNKNOWN;

		holders = track_result(holders, &at, outcome);
		if (at.flow == FLOW_NEXT || at.flow == FLOW_JUMP) {
			offset = successor(&at);
		} else if (at.flow == FLOW_BRANCH && at.condition != IF_OTHER &&
		           tested != UNKNOWN) {
			offset =
				(tested == YES) == (at.condition == IF_EQUAL) ? at.target : at.next;
		} else {
			path->returns_result = at.flow == FLOW_RETURN && holders & only(result);
			return;
		}
	}
}

/* What the site at `offset` sees on this path, or NULL if the path does not come by. */
static const struct site *visit(const struct path *path, uint64_t offset)
{
	for (int i = 0; i < path->length; i++)
		if (path->steps[i].offset == offset)
			return &path->steps[i];
	return NULL;
}

static bool sees_result(const struct path *path, const struct site *site)
{
	const struct site *seen = visit(path, site->offset);

	return seen && seen->found && seen->result_register == site->result_register;
}

/* All that can run from some instruction on, without following calls. */
struct reach {
	GArray *returns;
	bool escapes; /* by a jump out of the function, or one that we cannot follow */
	bool loops;   /* back to where it began */
};

static void explore(struct decoder *decoder, const struct code *code, uint64_t start,
                    struct reach *reach)
{
	g_autofree bool *seen = g_new0(bool, code->size);
	g_autoptr(GArray) pending = g_array_new(false, false, sizeof(uint64_t));
	struct instruction at;

	g_array_append_val(pending, start);
	for (guint i = 0; i < pending->len; i++) {
		uint64_t offset = g_array_index(pending, uint64_t, i);

		reach->loops |= i > 0 && offset == start;
		if (offset - code->offset < code->size && seen[offset - code->offset])
			continue;
		if (!decoder__read(decoder, code, offset, &at) || at.flow == FLOW_INDIRECT_JUMP) {
			reach->escapes = true;
			continue;
		}
		seen[offset - code->offset] = true;
		if (at.flow == FLOW_RETURN && reach->returns)
			g_array_append_val(reach->returns, offset);
		if (at.flow == FLOW_JUMP || at.flow == FLOW_BRANCH)
			g_array_append_val(pending, at.target);
		/* A call in last place does not return. */
		if (at.flow == FLOW_NEXT || at.flow == FLOW_BRANCH ||
		    (is_call(&at) && at.next < code->offset + code->size))
			g_array_append_val(pending, at.next);
	}
}

/* A site in a loop would count one call twice. */
static bool is_in_loop(struct decoder *decoder, const struct code *code, uint64_t site)
{
	struct reach reach = { 0 };

	explore(decoder, code, site, &reach);
	return reach.loops;
}

static void choose_result_sites(struct decoder *decoder, const struct code *code,
                                uint64_t after_call, struct sites *sites)
{
	struct path success, not_ready, other;

	follow(decoder, code, after_call, SUCCESS, &success);
	follow(decoder, code, after_call, NOT_READY, &not_ready);
	follow(decoder, code, after_call, ANY_OTHER, &other);
	if (!success.returns_result)
		return;

	for (int i = 0; i < other.length; i++) {
		const struct site *step = &other.steps[i];
		struct site *role = NULL;

		if (!step->found)
			continue;
		if (sees_result(&success, step) && sees_result(&not_ready, step))
			role = &sites->exit;
		else if (visit(&success, step->offset))
			continue;
		else if (sees_result(&not_ready, step))
			role = &sites->error;
		else if (not_ready.returns_result && !visit(&not_ready, step->offset))
			role = &sites->hard_error;
		if (role && !role->found && !is_in_loop(decoder, code, step->offset))
			*role = *step;
	}
}

/* Whether straight code from `offset` returns a constant, as a guard's way out does. */
static bool returns_constant(struct decoder *decoder, const struct code *code, uint64_t offset,
                             uint32_t *constant)
{
	int result = decoder__convention(decoder)->result;
	uint32_t values[sizeof(register_set) * 8] = { 0 };
	register_set known = 0;
	struct instruction at;

	for (int step = 0; step < MAX_STEPS && decoder__read(decoder, code, offset, &at); step++) {
		if (at.flow != FLOW_NEXT && at.flow != FLOW_JUMP) {
			*constant = values[result];
			return at.flow == FLOW_RETURN && known & only(result);
		}
		bool copies_known = at.effect == EFFECT_COPY && known & only(at.source);

		known &= ~at.writes;
		if (copies_known || at.effect == EFFECT_CONSTANT) {
			values[at.destination] = copies_known ? values[at.source] : at.immediate;
			known |= only(at.destination);
		}
		offset = successor(&at);
	}
	return false;
}

/* Recognises a guard, and gives the offset at which ordinary calls go on. */
static bool read_guard(struct decoder *decoder, const struct code *code,
                       const struct instruction *branch, struct sites *sites, uint64_t *onward)
{
	if (branch->condition == IF_OTHER)
		return false;

	bool leaves_if_taken =
		returns_constant(decoder, code, branch->target, &sites->guard_result);

	if (!leaves_if_taken &&
	    !returns_constant(decoder, code, branch->next, &sites->guard_result))
		return false;
	sites->guard = leaves_if_taken == (branch->condition == IF_EQUAL) ? GUARD_IF_EQUAL
	                                                                  : GUARD_IF_NOT_EQUAL;
	sites->guard_register = branch->tests_source ? branch->source : GUARD_TESTS_FLAGS;
	*onward = leaves_if_taken ? branch->next : branch->target;
	return sites->guard_result <= SITE_MAX_GUARD_RESULT;
}

/* Where the arguments are, on the way in from a function's first instruction. */
struct prologue {
	int stack_growth;
	bool arguments_moved;
};

static void prologue__step(struct prologue *prologue, const struct instruction *instruction,
                           const struct calling_convention *convention)
{
	prologue->stack_growth += instruction->stack_growth;
	prologue->arguments_moved |=
		instruction->writes & (convention->arguments | only(convention->stack_pointer)) ||
		instruction->writes_memory ||
		instruction->stack_store_end > prologue->stack_growth ||
		prologue->stack_growth < 0 || prologue->stack_growth % 8 ||
		prologue->stack_growth > MAX_STACK_GROWTH;
}

static void place_entry(struct sites *sites, const struct prologue *prologue,
                        const struct instruction *instruction)
{
	sites->entry = (struct site){
		.found = !prologue->arguments_moved,
		.offset = instruction->offset,
	};
	sites->stack_growth = prologue->stack_growth;
}

bool sites__prove(struct decoder *decoder, const struct code *code, struct sites *sites)
{
	struct prologue prologue = { 0 };
	uint64_t offset = code->offset;
	struct instruction at;

	*sites = (struct sites){ 0 };
	for (int step = 0; step < MAX_STEPS && decoder__read(decoder, code, offset, &at); step++) {
		if (at.flow == FLOW_INDIRECT_CALL) {
			sites->table_slot = at.target;
			choose_result_sites(decoder, code, at.next, sites);
			return sites->entry.found && sites->exit.found;
		}
		if (at.flow == FLOW_BRANCH) {
			if (sites->guard != GUARD_NONE ||
			    !read_guard(decoder, code, &at, sites, &offset))
				break;
			/* Only here can a probe tell which way the call will go. */
			place_entry(sites, &prologue, &at);
			sites->entry.found &= at.emulated;
		} else if (at.flow == FLOW_NEXT || at.flow == FLOW_JUMP) {
			if (at.emulated && !sites->entry.found && sites->guard == GUARD_NONE)
				place_entry(sites, &prologue, &at);
			offset = successor(&at);
		} else {
			break;
		}
		prologue__step(&prologue, &at, decoder__convention(decoder));
	}
	*sites = (struct sites){ 0 };
	return false;
}

static void place_fallback_entry(struct decoder *decoder, const struct code *code,
                                 struct sites *sites)
{
	struct prologue prologue = { 0 };
	uint64_t offset = code->offset;
	struct instruction at;

	while (!prologue.arguments_moved && decoder__read(decoder, code, offset, &at)) {
		bool cheap = at.emulated && at.flow != FLOW_CALL;

		if (is_in_loop(decoder, code, offset))
			return;
		if (cheap || (!sites->entry.found && !at.unprobeable)) {
			place_entry(sites, &prologue, &at);
			sites->entry.on_call = at.flow == FLOW_CALL;
			sites->entry.is_stepped = !at.emulated;
		}
		if (cheap || at.flow != FLOW_NEXT || offset - code->offset > MAX_STEPS)
			return;
		prologue__step(&prologue, &at, decoder__convention(decoder));
		offset = at.next;
	}
}

bool sites__fall_back(struct decoder *decoder, const struct code *code, struct sites *sites)
{
	g_autoptr(GArray) returns = g_array_new(false, false, sizeof(uint64_t));
	struct reach reach = { .returns = returns };

	*sites = (struct sites){ .exit.result_register = decoder__convention(decoder)->result };
	place_fallback_entry(decoder, code, sites);
	if (!sites->entry.found)
		return false;
	explore(decoder, code, code->offset, &reach);
	if (reach.escapes || returns->len > SITES_MAX_RETURNS)
		return true;
	for (guint i = 0; i < returns->len; i++)
		if (g_array_index(returns, uint64_t, i) != sites->entry.offset)
			sites->returns[sites->return_count++] = g_array_index(returns, uint64_t, i);
	return true;
}
