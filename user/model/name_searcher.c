#include "user/model/name_searcher.h"

#include "user/base/procfs.h"

enum {
	MAX_WAITING = 1 << 16
};

struct name_searcher {
	GThreadPool *pool;
	GAsyncQueue *finished;
	int unfinished;
};

/* It holds a reference to the queue, so it can outlive the searcher. */
struct task {
	struct name_request *request;
	GAsyncQueue *finished;
};

void name_request__free(struct name_request *request)
{
	findings__clear(&request->findings);
	g_free(request);
}

static size_t read_target(void *context, uint64_t address, void *buffer, size_t size)
{
	const struct name_request *request = context;
	ssize_t got = procfs__read_memory(request->pid, address, buffer, size);

	if (got < 0 && errno == ESRCH)
		got = procfs__read_memory(request->tid, address, buffer, size);
	return MAX(got, 0);
}

static void task__finish(void *argument)
{
	struct task *task = argument;

	g_async_queue_push(task->finished, task->request);
	g_async_queue_unref(task->finished);
	g_free(task);
}

static void task__run(void *argument, void *unused)
{
	struct name_request *request = ((struct task *)argument)->request;

	request->findings = name_search__run(request->handle, read_target, request);
	request->searched_ns = now_ns();
	task__finish(argument);
}

struct name_searcher *name_searcher__new(void)
{
	struct name_searcher *searcher = g_new(struct name_searcher, 1);

	*searcher = (struct name_searcher){
		.pool = g_thread_pool_new_full(task__run, NULL, task__finish, 1, false, NULL),
		.finished = g_async_queue_new_full((GDestroyNotify)name_request__free),
	};
	return searcher;
}

void name_searcher__free(struct name_searcher *searcher)
{
	g_thread_pool_free(searcher->pool, true, false);
	g_async_queue_unref(searcher->finished);
	g_free(searcher);
}

bool name_searcher__ask(struct name_searcher *searcher, const struct name_request *request)
{
	if (searcher->unfinished == MAX_WAITING)
		return false;

	struct task task = { g_memdup2(request, sizeof(*request)),
		             g_async_queue_ref(searcher->finished) };

	searcher->unfinished++;
	g_thread_pool_push(searcher->pool, g_memdup2(&task, sizeof(task)), NULL);
	return true;
}

struct name_request *name_searcher__take(struct name_searcher *searcher, int64_t deadline_ns)
{
	if (!searcher->unfinished)
		return NULL;

	int64_t wait_ns = deadline_ns - now_ns();
	struct name_request *request =
		wait_ns > 0 ? g_async_queue_timeout_pop(searcher->finished, wait_ns / NS_PER_US)
			    : g_async_queue_try_pop(searcher->finished);

	searcher->unfinished -= request != NULL;
	return request;
}
