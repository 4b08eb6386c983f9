/* Writes each stack once, and ties it to the call, wait, snapshot or sample that it is of. */
#include "user/model/omissions.h"
#include "user/symbols/locations.h"

/* A stack is a JSON array of location ids: a tenth the size of a row for each frame. */
static int64_t write_stack(struct model *model, const GPtrArray *locations)
{
	g_autoptr(GString) text = g_string_sized_new(8UL * locations->len);

	for (guint i = 0; i < locations->len; i++) {
		struct location_row *location = locations->pdata[i];
		char number[24];

		if (!location->id) {
			location->id = model__next_id(model, TABLE_LOCATION);
			model__add(model, TABLE_LOCATION, location);
		}
		g_snprintf(number, sizeof(number), "%c%" PRId64, i ? ',' : '[', location->id);
		g_string_append(text, number);
	}
	return locations->len ? interner__write(model->stacks, g_string_append_c(text, ']')->str)
	                      : NONE;
}

static void write_sample(struct model *model, const struct stack *stack)
{
	const struct process *process =
		stack->is_strangers ? NULL : g_hash_table_lookup(model->by_pid, KEY(stack->pid));

	model__add(model, TABLE_SAMPLE,
	           &(struct sample_row){ stack->time_ns, process ? process->row.id : NONE,
	                                 stack->pid ?: NONE, stack->tid ?: NONE,
	                                 write_stack(model, stack->locations),
	                                 interner__write(model->labels, stack->name) });
}

void model__take_stack(struct model *model, const struct stack *stack)
{
	bool is_left_out = stack->purpose != STACK_OF_SNAPSHOT &&
	                   omissions__was_paused_at(model->omissions, stack->time_ns);

	if (is_left_out)
		return;
	if (stack->purpose == STACK_OF_SAMPLE)
		write_sample(model, stack);
	else if (stack->locations->len)
		model__add(model, TABLE_STACK_AT,
		           &(struct stack_at_row){ stack->time_ns, stack->tid,
		                                   write_stack(model, stack->locations) });
}
