#include "user/model/gpu_times.h"

#include "user/inject/gpu_notes.h"
#include "user/model/contexts.h"
#include "user/model/names.h"
#include "user/model/omissions.h"

enum {
	CORRELATIONS = 1 << 18, /* far more than can be issued while one piece of work is queued */
	MAX_WAITING = 1 << 19,
	MAX_THREADS = 1 << 16,
	PATIENCE_MS = 2000,
	JOIN_INTERVAL_MS = 50,
};

struct queued {
	int64_t id, start_ns, end_ns, stream;
	uint32_t correlation;
	bool has_work;
};

/* A thread's calls that no note has claimed yet. */
struct unclaimed {
	GArray *calls;
	guint first;
};

struct waiting {
	struct gpu_note note;
	int64_t name;
	int64_t arrived_ns;
};

struct gpu_times {
	struct process *process;
	GHashTable *threads;   /* their ids, by what they call themselves */
	GHashTable *unclaimed; /* by thread id */
	struct queued *by_correlation;
	GArray *waiting;
	int64_t joined_ns;
	int64_t expected, joined, dropped;
};

static void unclaimed__free(struct unclaimed *unclaimed)
{
	g_array_unref(unclaimed->calls);
	g_free(unclaimed);
}

struct gpu_times *gpu_times__new(struct process *process)
{
	struct gpu_times times = { process, integer_map_new(NULL), integer_map_new(unclaimed__free),
		                   g_new0(struct queued, CORRELATIONS), ARRAY_OF(struct waiting) };

	return g_memdup2(&times, sizeof(times));
}

void gpu_times__free(struct gpu_times *times)
{
	if (!times)
		return;
	g_hash_table_unref(times->threads);
	g_hash_table_unref(times->unclaimed);
	g_array_unref(times->waiting);
	g_free(times->by_correlation);
	g_free(times);
}

void gpu_times__expect(struct gpu_times *times, const struct call *call, int64_t stream)
{
	struct unclaimed *unclaimed = g_hash_table_lookup(times->unclaimed, KEY(call->thread->id));
	/* With `--light` a call has no end. */
	struct queued queued = { call->id, call->start_ns,
		                 call->end_ns > call->start_ns ? call->end_ns : INT64_MAX, stream };

	if (!unclaimed) {
		unclaimed = g_memdup2(&(struct unclaimed){ ARRAY_OF(struct queued) },
		                      sizeof(*unclaimed));
		g_hash_table_insert(times->unclaimed, KEY(call->thread->id), unclaimed);
	}
	if (unclaimed->calls->len - unclaimed->first == CORRELATIONS)
		unclaimed->first++;
	if (unclaimed->first > unclaimed->calls->len / 2) {
		g_array_remove_range(unclaimed->calls, 0, unclaimed->first);
		unclaimed->first = 0;
	}
	g_array_append_val(unclaimed->calls, queued);
	times->expected += call->id != NONE;
}

/* False if the call's record may yet come. */
static bool claim(struct gpu_times *times, const struct gpu_note *note)
{
	struct unclaimed *unclaimed = g_hash_table_lookup(
		times->unclaimed, g_hash_table_lookup(times->threads, KEY(note->thread)));
	int64_t time_ns = (int64_t)note->start_ns;
	const struct queued *latest = NULL;

	if (!unclaimed)
		return false;
	while (unclaimed->first < unclaimed->calls->len &&
	       g_array_index(unclaimed->calls, struct queued, unclaimed->first).start_ns <= time_ns)
		latest = &g_array_index(unclaimed->calls, struct queued, unclaimed->first++);
	if (!latest || latest->end_ns < time_ns)
		return unclaimed->first < unclaimed->calls->len;
	times->by_correlation[note->correlation % CORRELATIONS] = *latest;
	times->by_correlation[note->correlation % CORRELATIONS].correlation = note->correlation;
	return true;
}

static void write_work(struct gpu_times *times, const struct waiting *work, int64_t call,
                       int64_t stream)
{
	const struct gpu_note *note = &work->note;
	struct process *process = times->process;
	bool is_kernel = note->type == GPU_NOTE_KERNEL;

	model__add(process->model, TABLE_GPU_ACTIVITY,
	           &(struct gpu_activity_row){
			   call, (int64_t)note->start_ns, (int64_t)note->end_ns, process->row.id,
			   contexts__device(process->cuda->contexts, note->device), stream,
			   note->type - GPU_NOTE_KERNEL, work->name,
			   is_kernel ? NONE : (int64_t)note->bytes,
			   is_kernel ? note->registers : NONE,
			   is_kernel ? (int64_t)note->bytes : NONE,
			   is_kernel ? note->block_threads : NONE });
}

static bool join_work(struct gpu_times *times, const struct waiting *work, bool must_end)
{
	struct queued *call = &times->by_correlation[work->note.correlation % CORRELATIONS];
	struct model *model = times->process->model;
	int64_t start_ns = (int64_t)work->note.start_ns;

	if (call->id && call->correlation == work->note.correlation) {
		if (call->id != NONE)
			write_work(times, work, call->id, call->stream);
		times->joined += call->id != NONE && !call->has_work;
		call->has_work = true;
		return true;
	}
	if (must_end && start_ns >= model->start_ns &&
	    (!model->end_ns || start_ns < model->end_ns) &&
	    !omissions__was_paused_at(model->omissions, start_ns))
		write_work(times, work, NONE, NONE);
	return must_end;
}

static void report(struct gpu_times *times)
{
	struct model *model = times->process->model;
	pid_t pid = (pid_t)times->process->row.pid;

	if (times->dropped)
		model__diagnose(model,
		                (struct diagnosis){ SEVERITY_WARNING, "gpu_records_dropped", pid,
		                                    times->dropped },
		                "GPU records were dropped for lack of room");
	if (times->expected > times->joined)
		model__diagnose(model,
		                (struct diagnosis){ SEVERITY_WARNING, "no_gpu_record", pid,
		                                    times->expected - times->joined },
		                "calls have no GPU record: %s",
		                g_hash_table_size(times->threads)
		                        ? "their work had not been handed over when the process or "
		                          "the recording ended"
		                        : "the process has not loaded libgpbpf-cupti.so, or CUPTI "
		                          "did not start");
}

void gpu_times__join(struct gpu_times *times, bool is_last)
{
	int64_t now = now_ns();
	int64_t horizon_ns = is_last || times->waiting->len >= MAX_WAITING
	                             ? INT64_MAX
	                             : now - PATIENCE_MS * NS_PER_MS;
	guint kept = 0;

	if (horizon_ns != INT64_MAX && now - times->joined_ns < JOIN_INTERVAL_MS * NS_PER_MS)
		return;
	times->joined_ns = now;
	FOR_EACH_ITEM(struct waiting, waiting, times->waiting)
		if (waiting->note.type == GPU_NOTE_CALL &&
		    (claim(times, &waiting->note) || waiting->arrived_ns < horizon_ns))
			waiting->arrived_ns = 0;
	FOR_EACH_ITEM(struct waiting, waiting, times->waiting)
		if (waiting->note.type == GPU_NOTE_CALL
		            ? waiting->arrived_ns != 0
		            : !join_work(times, waiting, waiting->arrived_ns < horizon_ns))
			g_array_index(times->waiting, struct waiting, kept++) = *waiting;
	g_array_set_size(times->waiting, kept);
	if (is_last)
		report(times);
}

/* By CUpti_ActivityMemcpyKind, as Nsight Systems spells them. */
static const char *name_of_transfer(const struct gpu_note *note)
{
	static const char *const copies[] = {
		"[CUDA memcpy Unknown]",          "[CUDA memcpy Host-to-Device]",
		"[CUDA memcpy Device-to-Host]",   "[CUDA memcpy Host-to-Array]",
		"[CUDA memcpy Array-to-Host]",    "[CUDA memcpy Array-to-Array]",
		"[CUDA memcpy Array-to-Device]",  "[CUDA memcpy Device-to-Array]",
		"[CUDA memcpy Device-to-Device]", "[CUDA memcpy Host-to-Host]",
		"[CUDA memcpy Peer-to-Peer]",
	};

	return note->type == GPU_NOTE_MEMSET
	               ? "[CUDA memset]"
	               : copies[note->copy_kind < G_N_ELEMENTS(copies) ? note->copy_kind : 0];
}

static void take_work(struct gpu_times *times, struct waiting *work, const int64_t *names,
                      size_t count)
{
	const struct gpu_note *note = &work->note;

	/* Both are 0 if CUPTI had no timestamps. */
	if (!note->start_ns || note->start_ns > note->end_ns || note->end_ns > INT64_MAX ||
	    note->bytes > INT64_MAX)
		return;
	if (note->type != GPU_NOTE_KERNEL)
		work->name = names__intern(times->process->model, name_of_transfer(note));
	else if (note->name < count && names[note->name])
		work->name = names[note->name];
	g_array_append_val(times->waiting, *work);
}

void gpu_times__take(struct gpu_times *times, const struct thread *thread, uint32_t own_tid,
                     const void *batch, size_t size)
{
	const struct gpu_note *notes = batch;
	size_t count = size / sizeof(*notes);
	g_autofree int64_t *names = g_new0(int64_t, count);
	int64_t now = now_ns();

	if (g_hash_table_size(times->threads) < MAX_THREADS)
		g_hash_table_insert(times->threads, KEY(own_tid), KEY(thread->id));
	for (size_t i = 0; i < count; i++) {
		struct waiting waiting = { notes[i], NONE, now };

		if (notes[i].type == GPU_NOTE_NAME) {
			size_t length = MIN(notes[i].bytes, (count - i - 1) * sizeof(*notes));
			g_autofree char *name = g_strndup((const char *)&notes[i + 1], length);

			names[i] = names__intern(times->process->model, name);
			i += gpu_notes_for_text(length);
		} else if (notes[i].type == GPU_NOTE_DROPPED) {
			times->dropped += (uint32_t)notes[i].bytes;
		} else if (notes[i].type == GPU_NOTE_CALL) {
			g_array_append_val(times->waiting, waiting);
		} else if (notes[i].type <= GPU_NOTE_MEMSET) {
			take_work(times, &waiting, names, count);
		}
	}
	gpu_times__join(times, false);
}
