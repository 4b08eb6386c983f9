#include "user/model/turns.h"

#include "uprobes/syscalls.h"
#include "user/model/omissions.h"
#include "user/model/processes.h"

#include <linux/major.h>
#include <sys/stat.h>

enum {
	KERNEL_MINOR_BITS = 20
};

static char *name_syscall(const char *name, unsigned int number)
{
	return name ? g_strdup(name) : g_strdup_printf("syscall %u", number);
}

static char *describe_file(const struct turn_record *turn)
{
	unsigned int major = turn->file_device >> KERNEL_MINOR_BITS;
	int length = sizeof(turn->file_name);

	switch (turn->file_mode & S_IFMT) {
	case S_IFIFO:
		return g_strdup("pipe");
	case S_IFSOCK:
		return g_strdup("socket");
	case S_IFCHR:
	case S_IFBLK:
		if (S_ISCHR(turn->file_mode) &&
		    major - UNIX98_PTY_SLAVE_MAJOR < UNIX98_PTY_MAJOR_COUNT)
			return g_strdup("terminal");
		return g_strdup_printf("/dev/%.*s", length, turn->file_name);
	default:
		/* One such as [eventfd] has no type, or passes for a regular file. */
		return g_strdup_printf("%s%.*s", *turn->file_name == '[' ? "" : "file ", length,
		                       turn->file_name);
	}
}

static char *why_blocked(const struct turn_record *turn)
{
	unsigned int flags = turn->header.flags, number = turn->header.api;

	if (flags & TURN_HAS_NO_CAUSE)
		return NULL;
	if (flags & TURN_STOPPED)
		return g_strdup("stopped");

	g_autofree char *cause = number == NO_SYSCALL
	                                 ? g_strdup("page fault")
	                                 : name_syscall(syscalls__common_name(number), number);
	g_autofree char *file = turn->file_mode ? describe_file(turn) : NULL;

	return g_strconcat(cause, file ? " " : "", file ?: "",
	                   flags & TURN_AWAITS_GIL ? REASON_GIL : "",
	                   flags & TURN_RECLAIMS ? REASON_RECLAIM : "", NULL);
}

static char *why_runnable(const struct turn_record *turn)
{
	int length = sizeof(turn->rival_name);

	if (turn->header.flags & TURN_THROTTLED)
		return g_strdup(REASON_THROTTLED);
	if (!*turn->rival_name)
		return NULL;
	return turn->rival_pid ? g_strdup_printf(REASON_RIVAL "%.*s (%u)", length, turn->rival_name,
	                                         turn->rival_pid)
	                       : g_strdup_printf(REASON_RIVAL "%.*s", length, turn->rival_name);
}

/* Takes `reason`. */
static void write_state(struct thread *thread, enum thread_state state, int64_t start_ns,
                        int64_t end_ns, char *reason, int64_t waker_tid)
{
	struct model *model = thread->process->model;

	start_ns = omissions__resumed_at(model->omissions, start_ns);
	if (start_ns < end_ns)
		model__add(model, TABLE_THREAD_STATE,
		           &(struct thread_state_row){
				   start_ns, end_ns - start_ns, thread->id, state,
				   interner__write(model->labels, reason), waker_tid });
	g_free(reason);
}

void turns__take(struct thread *thread, const struct turn_record *turn)
{
	int64_t end_ns = (int64_t)turn->end_ns;
	int64_t left_ns = MIN((int64_t)turn->left_ns ?: end_ns, end_ns), ready_ns = left_ns;

	thread__rename(thread, turn->name);
	write_state(thread, STATE_RUNNING, (int64_t)turn->running_ns, left_ns, NULL, NONE);
	if (turn->header.flags & TURN_BLOCKED) {
		/* A waking from before it left is of this wait only if no other came. */
		bool was_woken = turn->woken_ns && (turn->woken_ns >= turn->left_ns ||
		                                    !(turn->header.flags & TURN_IS_UNFINISHED));

		ready_ns = was_woken ? CLAMP((int64_t)turn->woken_ns, left_ns, end_ns) : end_ns;
		write_state(thread, STATE_BLOCKED, left_ns, ready_ns, why_blocked(turn),
		            was_woken && turn->waker_tid ? turn->waker_tid : NONE);
	}
	write_state(thread, STATE_RUNNABLE, ready_ns, end_ns, why_runnable(turn), NONE);
}

void turns__take_snapshot(struct thread *thread, const struct turn_record *state)
{
	struct model *model = thread->process->model;
	const struct api *api = apis__get(model->apis, state->header.result);
	bool is_blocked = state->header.flags & TURN_BLOCKED;
	g_autofree char *reason = is_blocked ? why_blocked(state) : why_runnable(state);

	thread__rename(thread, state->name);
	model__add(model, TABLE_SNAPSHOT,
	           &(struct snapshot_row){ model->snapshot_moment, (int64_t)state->running_ns,
	                                   thread->id,
	                                   is_blocked       ? "blocked"
	                                   : state->left_ns ? "runnable"
	                                                    : "running",
	                                   reason, api ? api->symbol : NULL });
}

void turns__take_syscall(struct thread *thread, const struct syscall_record *call)
{
	struct model *model = thread->process->model;
	g_autofree char *name = name_syscall(syscalls__name(call->header.api), call->header.api);
	struct range_row row = blank_range;

	if (omissions__was_paused_at(model->omissions, (int64_t)call->start_ns))
		return;
	row.start_ns = (int64_t)call->start_ns;
	row.end_ns = (int64_t)call->end_ns;
	row.thread = thread->id;
	row.kind = RANGE_OSRT;
	row.name = interner__write(model->labels, name);
	row.result = call->result;
	model__add(model, TABLE_RANGE, &row);
}
