#include "user/capture/closer.h"

#include "user/capture/shield.h"

enum {
	CLOSING_THREADS = 32
};

struct closer {
	GThreadPool *pool;
	GMutex lock;
	GCond changed;
	GQueue unfinished;
};

struct chore {
	void *thing;
	GDestroyNotify free_thing; /* NULL for a descriptor */
};

static bool has_earlier_link(const struct closer *closer, const struct chore *chore)
{
	for (const GList *at = closer->unfinished.head; at->data != chore; at = at->next)
		if (!((const struct chore *)at->data)->free_thing)
			return true;
	return false;
}

static void do_chore(void *argument, void *context)
{
	g_autofree struct chore *chore = argument;
	struct closer *closer = context;

	g_mutex_lock(&closer->lock);
	while (chore->free_thing && has_earlier_link(closer, chore))
		g_cond_wait(&closer->changed, &closer->lock);
	g_mutex_unlock(&closer->lock);
	if (chore->free_thing)
		chore->free_thing(chore->thing);
	else
		shielded_close(&(int){ GPOINTER_TO_INT(chore->thing) });
	g_mutex_lock(&closer->lock);
	g_queue_remove(&closer->unfinished, chore);
	g_cond_broadcast(&closer->changed);
	g_mutex_unlock(&closer->lock);
}

struct closer *closer__new(void)
{
	struct closer *closer = g_new0(struct closer, 1);

	closer->pool = g_thread_pool_new(do_chore, closer, CLOSING_THREADS, false, NULL);
	return closer;
}

void closer__free(struct closer *closer)
{
	if (closer)
		g_thread_pool_free(closer->pool, false, true);
	g_free(closer);
}

void closer__defer(struct closer *closer, void *thing, GDestroyNotify free_thing)
{
	struct chore *chore = g_memdup2(&(struct chore){ thing, free_thing }, sizeof(*chore));
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&closer->lock);

	g_queue_push_tail(&closer->unfinished, chore);
	g_thread_pool_push(closer->pool, chore, NULL);
}

void closer__close(struct closer *closer, int link)
{
	closer__defer(closer, GINT_TO_POINTER(link), NULL);
}
