#include "user/model/omissions.h"

struct omission {
	struct diagnostic_row row;
	int64_t written_count;
};

struct omissions {
	struct model *model;
	GArray *pauses;
	struct omission filter;
};

static struct omission omission__begin(struct model *model, const char *code, int64_t start_ns,
                                       const char *message)
{
	return (struct omission){
		{ model__next_id(model, TABLE_DIAGNOSTIC), SEVERITY_INFO, code, NONE, 0, start_ns,
		  NONE, message },
		NONE,
	};
}

struct omissions *omissions__new(struct model *model)
{
	struct omissions *omissions = g_new0(struct omissions, 1);

	omissions->model = model;
	omissions->pauses = ARRAY_OF(struct omission);
	return omissions;
}

void omissions__free(struct omissions *omissions)
{
	g_array_unref(omissions->pauses);
	g_free(omissions);
}

static struct omission *last_pause(const struct omissions *omissions)
{
	GArray *pauses = omissions->pauses;

	return pauses->len ? &g_array_index(pauses, struct omission, pauses->len - 1) : NULL;
}

bool omissions__is_paused(const struct omissions *omissions)
{
	return omissions->pauses->len && last_pause(omissions)->row.end_ns == NONE;
}

void omissions__set_paused(struct omissions *omissions, bool paused, int64_t time_ns)
{
	if (paused == omissions__is_paused(omissions))
		return;
	if (paused) {
		struct omission pause =
			omission__begin(omissions->model, "paused", time_ns,
		                        "calls were left out while recording was paused");

		g_array_append_val(omissions->pauses, pause);
	} else {
		last_pause(omissions)->row.end_ns = time_ns;
		last_pause(omissions)->written_count = NONE;
	}
}

static struct omission *pause_at(struct omissions *omissions, int64_t time_ns)
{
	for (guint i = omissions->pauses->len; i--;) {
		struct omission *pause = &g_array_index(omissions->pauses, struct omission, i);

		if (pause->row.start_ns <= time_ns)
			return pause->row.end_ns == NONE || time_ns < pause->row.end_ns ? pause
			                                                                : NULL;
	}
	return NULL;
}

bool omissions__was_paused_at(struct omissions *omissions, int64_t time_ns)
{
	return pause_at(omissions, time_ns);
}

int64_t omissions__resumed_at(struct omissions *omissions, int64_t time_ns)
{
	const struct omission *pause = pause_at(omissions, time_ns);

	return !pause ? time_ns : pause->row.end_ns == NONE ? INT64_MAX : pause->row.end_ns;
}

bool omissions__skip_paused(struct omissions *omissions, int64_t time_ns)
{
	struct omission *pause = pause_at(omissions, time_ns);

	if (pause)
		pause->row.count++;
	return pause;
}

void omissions__count_filtered(struct omissions *omissions, int64_t launches)
{
	if (!omissions->filter.row.id)
		omissions->filter = omission__begin(
			omissions->model, "filtered", NONE,
			"launches were left out because --kernel does not match their names");
	omissions->filter.row.count += launches;
}

void omissions__follow_profiler(struct omissions *omissions, const struct call *call, bool on)
{
	bool any = false;

	if (!omissions->model->options.follows_profiler_calls)
		return;
	call->process->is_profiling = on;
	FOR_EACH_VALUE(struct process, process, omissions->model->by_pid)
		any |= process->is_profiling && process->row.end_ns == NONE;
	omissions__set_paused(omissions, !any, on ? call->start_ns : call->end_ns);
}

static void write_if_changed(struct model *model, struct omission *omission)
{
	if (omission->row.id && omission->written_count != omission->row.count)
		model__add(model, TABLE_DIAGNOSTIC, &omission->row);
	omission->written_count = omission->row.count;
}

void omissions__write(struct omissions *omissions)
{
	write_if_changed(omissions->model, &omissions->filter);
	FOR_EACH_ITEM(struct omission, pause, omissions->pauses)
		write_if_changed(omissions->model, pause);
}

void omissions__stop(struct omissions *omissions, int64_t time_ns)
{
	omissions__set_paused(omissions, false, time_ns);
	omissions__write(omissions);
}
