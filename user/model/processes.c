#include "user/model/processes.h"

#include "user/base/procfs.h"

#include "user/model/contexts.h"
#include "user/model/gpu_times.h"
#include "user/model/graphs.h"
#include "user/model/identity.h"
#include "user/model/kernels.h"
#include "user/model/memory.h"
#include "user/model/ranges.h"
#include "user/model/silence.h"
#include "user/model/streams.h"
#include "user/model/triggers.h"

#include <sys/wait.h>

enum {
	KEEP_ENDED_S = 3,
	MAX_ENDED = 2048,
	STATUS_SIGNALLED = 128,
};

static void write_row(struct process *process)
{
	model__add(process->model, TABLE_PROCESS, &process->row);
}

static struct process *process__new(struct model *model, pid_t pid)
{
	struct process *process = g_new(struct process, 1);

	*process = (struct process){
		.row = { model__next_id(model, TABLE_PROCESS), pid, NONE, NONE, .rank = NONE,
		         .execed = NONE, .start_ns = NONE, .end_ns = NONE, .exit_code = NONE,
		         .signal = NONE },
		.model = model,
		.threads = integer_map_new(g_free),
	};
	g_hash_table_insert(model->by_id, KEY(process->row.id), process);
	g_hash_table_insert(model->by_pid, KEY(pid), process);
	model->counts.processes++;
	model->last_thread = NULL;
	return process;
}

struct cuda_state *process__cuda(struct process *process)
{
	if (process->cuda)
		return process->cuda;

	struct cuda_state *cuda = process->cuda = g_new(struct cuda_state, 1);

	cuda->kernels = kernels__new(process);
	cuda->contexts = contexts__new(process);
	cuda->streams = streams__new(process);
	cuda->graphs = graphs__new(process);
	cuda->memory = memory__new(process);
	cuda->gpu_times =
		process->model->options.expects_gpu_times ? gpu_times__new(process) : NULL;
	process->has_driver = process->model->saw_driver = process->model->saw_call = true;
	process->model->counts.cuda_processes += process->row.end_ns == NONE;
	return cuda;
}

static void cuda_state__free(struct cuda_state *cuda)
{
	if (!cuda)
		return;
	kernels__free(cuda->kernels);
	contexts__free(cuda->contexts);
	streams__free(cuda->streams);
	graphs__free(cuda->graphs);
	memory__free(cuda->memory);
	gpu_times__free(cuda->gpu_times);
	g_free(cuda);
}

void process__free(struct process *process)
{
	ranges__close(process);
	cuda_state__free(process->cuda);
	g_hash_table_unref(process->threads);
	identity__clear(&process->row);
	g_free(process);
}

void process__mark_partial(struct process *process)
{
	if (process->row.partial)
		return;
	process->row.partial = true;
	write_row(process);
}

void process__close_books(struct process *process, int64_t time_ns)
{
	ranges__close(process);
	if (!process->cuda)
		return;
	if (process->cuda->gpu_times)
		gpu_times__join(process->cuda->gpu_times, true);
	streams__close_idle(process->cuda->streams, time_ns);
	memory__report(process->cuda->memory);
	process->model->counts.cuda_processes--;
}

static void describe(struct process *process, const struct process_record *record)
{
	g_free(process->row.name);
	process->row.name = g_strndup(record->name, sizeof(record->name));
	process->row.ns_pid = record->ns_pid;
	process->host_pid = (pid_t)record->host_pid;
}

static void inherit(struct process *child, const struct process *parent, int64_t time_ns)
{
	child->parent_id = parent->row.id;
	child->row.cmdline = g_strdup(parent->row.cmdline);
	child->row.container = g_strdup(parent->row.container);
	child->row.job = g_strdup(parent->row.job);
	child->row.rank = parent->row.rank;
	child->row.partial = parent->row.partial;
	child->has_driver = parent->has_driver;
	child->kernels_donor = parent->cuda ? parent->row.id : parent->kernels_donor;
	child->forked_ns = parent->cuda ? time_ns : parent->forked_ns;
}

static void end(struct process *process, int64_t time_ns)
{
	struct model *model = process->model;

	process__close_books(process, time_ns);
	process->row.end_ns = time_ns;
	model->counts.processes--;
	g_queue_push_tail(&model->ended, process);
}

static struct process *begin(struct model *model, const struct process_record *record)
{
	const struct process *parent = g_hash_table_lookup(model->by_pid, KEY(record->ppid));
	struct process *former = g_hash_table_lookup(model->by_pid, KEY(record->header.pid));

	/* Another thread's first call can overtake the record of the thread that found it. */
	bool is_same = former && former->row.end_ns == NONE && former->row.start_ns == NONE;

	if (former && former->row.end_ns == NONE && !is_same)
		end(former, (int64_t)record->time_ns);

	struct process *process = is_same ? former : process__new(model, (pid_t)record->header.pid);

	describe(process, record);
	process->row.ppid = record->ppid ?: NONE;
	process->row.execed = record->execed;
	process->row.start_ns = (int64_t)record->time_ns;
	if (!is_same && record->header.type == RECORD_FORK && parent && parent != process)
		inherit(process, parent, (int64_t)record->time_ns);
	else
		identity__read(&process->row, NULL, 0);
	return process;
}

static struct process *living(struct model *model, pid_t pid)
{
	struct process *process = g_hash_table_lookup(model->by_pid, KEY(pid));

	if (process && process->row.end_ns == NONE)
		return process;
	process = process__new(model, pid);
	process->row.partial = true;
	identity__read(&process->row, NULL, 0);
	write_row(process);
	return process;
}

static void on_exec(struct process *process, const struct process_record *record)
{
	if (process->cuda)
		memory__release_all(process->cuda->memory, (int64_t)record->time_ns);
	process__close_books(process, (int64_t)record->time_ns);
	g_clear_pointer(&process->cuda, cuda_state__free);
	FOR_EACH_VALUE(struct thread, thread, process->threads) {
		memset(thread->contexts, 0, sizeof(thread->contexts));
		if (thread->tid != process->row.pid)
			REMOVE_CURRENT_VALUE(thread);
	}
	process->model->last_thread = NULL;
	process->kernels_donor = 0;
	process->has_driver = false;
	process->row.partial = false;
	process->row.execed = true;
	describe(process, record);
	identity__read(&process->row, record->cmdline,
	               MIN(record->cmdline_size, MAX_CMDLINE_BYTES));
	silence__note_command(process);
}

static void on_process_exit(struct process *process, const struct process_record *record)
{
	int status = record->header.result;

	describe(process, record);
	process->row.signal = WIFSIGNALED(status) ? WTERMSIG(status) : NONE;
	process->row.exit_code =
		WIFSIGNALED(status) ? STATUS_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
	end(process, (int64_t)record->time_ns);
	triggers__note_exit(process);
}

void processes__take(struct model *model, const struct process_record *record)
{
	enum record_type type = record->header.type;
	struct process *process = type == RECORD_FORK || type == RECORD_PROCESS_FOUND
	                                  ? begin(model, record)
	                                  : living(model, (pid_t)record->header.pid);

	if (type == RECORD_EXEC)
		on_exec(process, record);
	else if (type == RECORD_EXIT)
		on_process_exit(process, record);
	write_row(process);
}

static void write_thread(const struct thread *thread)
{
	const struct process *process = thread->process;

	model__add(process->model, TABLE_THREAD,
	           &(struct thread_row){ thread->id, process->row.id, process->row.pid, thread->tid,
	                                 *thread->name ? thread->name : NULL });
}

void thread__rename(struct thread *thread, const char name[TASK_NAME_BYTES])
{
	if (!strncmp(thread->name, name, TASK_NAME_BYTES))
		return;
	memcpy(thread->name, name, TASK_NAME_BYTES);
	write_thread(thread);
}

static struct thread *thread__new(struct process *process, pid_t tid)
{
	struct thread *thread = g_new0(struct thread, 1);
	g_autofree char *path = g_strdup_printf("task/%d/comm", tid);
	g_autofree char *name = procfs__read((pid_t)process->row.pid, path, NULL);

	thread->id = model__next_id(process->model, TABLE_THREAD);
	thread->tid = tid;
	thread->process = process;
	g_strlcpy(thread->name, name ? g_strchomp(name) : "", sizeof(thread->name));
	g_hash_table_insert(process->threads, KEY(tid), thread);
	write_thread(thread);
	return thread;
}

struct thread *processes__thread(struct model *model, const struct record_header *header)
{
	if (model->last_thread && model->last_thread->tid == (pid_t)header->tid)
		return model->last_thread;

	/* A thread's last records can come after its process's exit. */
	struct process *process = g_hash_table_lookup(model->by_pid, KEY(header->pid))
	                                  ?: living(model, (pid_t)header->pid);

	model->last_thread = g_hash_table_lookup(process->threads, KEY(header->tid))
	                             ?: thread__new(process, (pid_t)header->tid);
	return model->last_thread;
}

void processes__end_thread(struct model *model, const struct record_header *header)
{
	struct process *process = g_hash_table_lookup(model->by_pid, KEY(header->pid));
	const struct thread *thread =
		process ? g_hash_table_lookup(process->threads, KEY(header->tid)) : NULL;

	model->last_thread = NULL;
	if (!thread)
		return;
	writer__expire(model->writer, TABLE_THREAD, thread->id);
	g_hash_table_remove(process->threads, KEY(header->tid));
}

void processes__forget_ended(struct model *model)
{
	int64_t horizon_ns = now_ns() - KEEP_ENDED_S * NS_PER_S;

	for (struct process *process; (process = g_queue_peek_head(&model->ended));) {
		if (process->row.end_ns > horizon_ns && model->ended.length <= MAX_ENDED)
			return;
		g_queue_pop_head(&model->ended);
		model->last_thread = NULL;
		if (g_hash_table_lookup(model->by_pid, KEY(process->row.pid)) == process)
			g_hash_table_remove(model->by_pid, KEY(process->row.pid));
		writer__expire(model->writer, TABLE_PROCESS, process->row.id);
		g_hash_table_remove(model->by_id, KEY(process->row.id));
	}
}
