#include "user/model/triggers.h"

#include "uprobes/results.h"
#include "user/base/text.h"
#include "user/model/processes.h"

enum {
	BUSY_LAUNCHES = 10, /* with no pause between them as long as a stall */
	REPEAT_S = 1,       /* a process that goes on failing triggers no more often */
};

G_GNUC_PRINTF(4, 5)
static void trigger(struct process *process, enum trigger_kind kind, int64_t since_ns,
                    const char *format, ...)
{
	struct model *model = process->model;
	va_list arguments;

	if (model__is_paused(model))
		return;
	va_start(arguments, format);
	g_autofree char *what = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	char *reason = g_strdup_printf("process %" PRId64 " %s", process->row.pid, what);

	model__diagnose(model,
	                (struct diagnosis){ SEVERITY_INFO, "trigger", (pid_t)process->row.pid,
	                                    .start_ns = since_ns },
	                "%s", reason);
	if (model->triggers[kind].reason)
		g_free(reason);
	else
		model->triggers[kind] = (struct trigger){ reason, since_ns };
}

void triggers__note_call(struct process *process, const struct api *api, int result,
                         int64_t time_ns)
{
	const struct model_options *options = &process->model->options;
	struct vigil *vigil = &process->vigil;

	if (!options->has_triggers)
		return;
	if (api->tally.family <= FAMILY_GRAPH_LAUNCH) {
		if (time_ns - vigil->last_launch_ns >= options->stall_ns)
			vigil->launches = 0;
		vigil->launches++;
		vigil->last_launch_ns = MAX(vigil->last_launch_ns, time_ns);
		vigil->is_stalled = false;
	}

	bool is_fatal = result && results__is_fatal(result);

	/* After a fatal error, every call fails with it. */
	if (is_fatal ? vigil->has_failed
	             : result != RESULT_OUT_OF_MEMORY ||
	                       time_ns < vigil->out_of_memory_ns + REPEAT_S * NS_PER_S)
		return;
	vigil->has_failed |= is_fatal;
	if (!is_fatal)
		vigil->out_of_memory_ns = time_ns;
	trigger(process, is_fatal ? TRIGGER_FATAL_ERROR : TRIGGER_OUT_OF_MEMORY, time_ns,
	        "got %s from %s", results__look_up(result)->name, api->symbol);
}

void triggers__note_loss(struct process *process, int64_t time_ns)
{
	process->vigil.last_launch_ns = MAX(process->vigil.last_launch_ns, time_ns);
}

void triggers__note_exit(struct process *process)
{
	const struct process_row *row = &process->row;

	/* A data loader only inherits the driver, and is routinely ended by a signal. */
	if (!process->model->options.has_triggers || !row->exit_code ||
	    !(process->cuda || (process->has_driver && row->execed)))
		return;
	if (row->signal != NONE)
		trigger(process, TRIGGER_DEATH, row->end_ns, "died of signal %d (%s)",
		        (int)row->signal, g_strsignal((int)row->signal));
	else
		trigger(process, TRIGGER_DEATH, row->end_ns, "exited with status %d",
		        (int)row->exit_code);
}

static void check_open_call(struct model *model, const struct call_record *call, int64_t time_ns)
{
	const struct api *api = apis__get(model->apis, call->header.api);
	int64_t start_ns = (int64_t)call->start_ns;

	/* A full queue holds up launches and copies as it does syncs. Loading a module may take
	 * long. */
	if (!api || api->tally.family > FAMILY_SYNC || !start_ns ||
	    time_ns - start_ns < model->options.stall_ns)
		return;

	struct thread *thread = processes__thread(model, &call->header);
	struct vigil *vigil = &thread->process->vigil;
	g_autofree char *length = text__duration(time_ns - start_ns);

	if (thread->stalled_call_ns != start_ns &&
	    !(vigil->is_stalled && start_ns <= vigil->stall_noticed_ns))
		trigger(thread->process, TRIGGER_STALL, start_ns, "has had thread %d in %s for %s",
		        thread->tid, api->symbol, length);
	if (thread->stalled_call_ns != start_ns) {
		vigil->is_stalled = true;
		vigil->stall_noticed_ns = time_ns;
	}
	thread->stalled_call_ns = start_ns;
}

void model__check_stalls(struct model *model, const GArray *open_calls, int64_t time_ns)
{
	FOR_EACH_ITEM(struct call_record, call, open_calls)
		check_open_call(model, call, time_ns);
	FOR_EACH_VALUE(struct process, process, model->by_pid) {
		struct vigil *vigil = &process->vigil;

		if (process->row.end_ns != NONE || vigil->is_stalled ||
		    vigil->launches < BUSY_LAUNCHES ||
		    time_ns - vigil->last_launch_ns < model->options.stall_ns)
			continue;

		g_autofree char *length = text__duration(time_ns - vigil->last_launch_ns);

		vigil->is_stalled = true;
		vigil->stall_noticed_ns = time_ns;
		trigger(process, TRIGGER_STALL, vigil->last_launch_ns,
		        "has launched nothing for %s", length);
	}
}

struct trigger model__take_trigger(struct model *model, enum trigger_kind kind)
{
	struct trigger taken = model->triggers[kind];

	model->triggers[kind].reason = NULL;
	return taken;
}
