#include "user/meter/links.h"

struct links {
	struct closer *closer;
	struct probe_set *set;
	GHashTable *by_pid;
};

struct links *links__new(struct closer *closer, struct probe_set *set)
{
	struct links links = { closer, set, integer_map_new(NULL) };

	return g_memdup2(&links, sizeof(links));
}

bool links__cover(struct links *links, const GArray *pids, uint32_t generation, GError **error)
{
	GHashTable *former = g_steal_pointer(&links->by_pid);
	g_autoptr(GArray) opened = ARRAY_OF(int);
	bool covered = true;

	links->by_pid = integer_map_new(NULL);
	FOR_EACH_ITEM(pid_t, pid, pids) {
		g_autoptr(GError) failure = NULL;
		void *link;

		if (g_hash_table_steal_extended(former, KEY(*pid), NULL, &link))
			g_hash_table_insert(links->by_pid, KEY(*pid), link);
		else if (probe_set__attach(links->set, *pid, generation,
		                           g_array_set_size(opened, 0), &failure) &&
		         opened->len)
			g_hash_table_insert(links->by_pid, KEY(*pid),
			                    GINT_TO_POINTER(g_array_index(opened, int, 0)));
		if (failure && failure->code != ESRCH && covered) {
			g_propagate_error(error, g_steal_pointer(&failure));
			covered = false;
		}
	}
	FOR_EACH_VALUE(void, link, former)
		closer__close(links->closer, GPOINTER_TO_INT(link));
	g_hash_table_unref(former);
	return covered;
}

void links__detach(struct links *links)
{
	g_autoptr(GArray) nobody = ARRAY_OF(pid_t);

	links__cover(links, nobody, 0, NULL);
}

void links__free(struct links *links)
{
	if (!links)
		return;
	links__detach(links);
	g_hash_table_unref(links->by_pid);
	g_free(links);
}
