#include "user/live/ranking.h"

#include "user/meter/totals.h"
#include "user/model/name_vote.h"

enum {
	MAX_SEARCHES = 512, /* of each epoch's handles, the most launched first */
	SEARCHES_PER_REFRESH = 64,
	MAX_EXAMPLES = 8,
	MAX_RETIRED_NAMES = 4096,
	MAX_NAME_BYTES = 4 << 20,
};

struct handle {
	int64_t minus_tally; /* first, to sort by */
	int64_t recent;      /* since the last rates */
	uint64_t address;
	char *name; /* an interned GRefString, or NULL */
	bool was_looked_up;
	bool was_searched;
};

struct ranking {
	struct programs *programs;
	struct name_searcher *searcher;
	uint64_t process;
	pid_t pid;
	uint32_t epoch;
	GHashTable *handles; /* of this epoch */
	GHashTable *retired; /* struct ranked_kernel of earlier epochs, by name */
	GHashTable *kernels; /* the same of all, as of the last refresh */
	struct name_vote *vote;
	int searches, examples;
	size_t name_bytes;
	bool has_news;
};

static void handle__free(struct handle *handle)
{
	g_clear_pointer(&handle->name, g_ref_string_release);
	g_free(handle);
}

static void ranked_kernel__free(void *argument)
{
	struct ranked_kernel *kernel = argument;

	if (kernel->name)
		g_ref_string_release((char *)kernel->name);
	g_free(kernel);
}

struct ranking *ranking__new(struct programs *programs, struct name_searcher *searcher,
                             uint64_t process, pid_t pid)
{
	struct ranking ranking = { programs,
		                   searcher,
		                   process,
		                   pid,
		                   0,
		                   integer_map_new(handle__free),
		                   integer_map_new(ranked_kernel__free),
		                   integer_map_new(ranked_kernel__free) };

	return g_memdup2(&ranking, sizeof(ranking));
}

void ranking__free(struct ranking *ranking)
{
	name_vote__free(ranking->vote);
	g_hash_table_unref(ranking->handles);
	g_hash_table_unref(ranking->retired);
	g_hash_table_unref(ranking->kernels);
	g_free(ranking);
}

static struct ranked_kernel *kernel_named(GHashTable *kernels, const char *name)
{
	struct ranked_kernel *kernel = g_hash_table_lookup(kernels, name);

	if (!kernel) {
		kernel = g_new0(struct ranked_kernel, 1);
		kernel->name = name ? g_ref_string_acquire((char *)name) : NULL;
		g_hash_table_insert(kernels, (char *)name, kernel);
	}
	return kernel;
}

static void rename_handle(struct ranking *ranking, struct handle *handle, const char *name)
{
	if (!g_strcmp0(name, handle->name))
		return;
	g_clear_pointer(&handle->name, g_ref_string_release);
	if (name && ranking->name_bytes < MAX_NAME_BYTES) {
		handle->name = g_ref_string_new_intern(name);
		ranking->name_bytes += strlen(name);
	}
}

static struct handle *handle__new(struct ranking *ranking, const struct tally_key *key)
{
	struct handle *handle = g_new0(struct handle, 1);
	g_autofree char *name = totals__kernel_name(ranking->programs, ranking->pid, key);

	handle->address = key->subject;
	handle->was_looked_up = name;
	rename_handle(ranking, handle, name);
	return handle;
}

/* In `retired`, the rate holds the launches since the last rates. */
static void retire(struct ranking *ranking, struct handle *handle)
{
	bool has_room = g_hash_table_size(ranking->retired) < MAX_RETIRED_NAMES ||
	                g_hash_table_contains(ranking->retired, handle->name);
	struct ranked_kernel *kernel =
		kernel_named(ranking->retired, has_room ? handle->name : NULL);

	kernel->launches -= (double)handle->minus_tally / EXACT_WEIGHT;
	kernel->rate += (double)handle->recent / EXACT_WEIGHT;
	handle__free(handle);
}

static void count(struct handle *handle, uint64_t tally)
{
	handle->recent += (int64_t)tally + handle->minus_tally;
	handle->minus_tally = -(int64_t)tally;
}

/* Handles are known by their epoch too, which leaves the top bits of an address free. */
static void *key_of(uint64_t address, uint32_t epoch)
{
	return KEY(address ^ (uint64_t)epoch << 48);
}

bool ranking__take(struct ranking *ranking, const struct tally_key *key, uint64_t tally,
                   uint32_t epoch)
{
	void *known_as = key_of(key->subject, key->detail);
	struct handle *handle = g_hash_table_lookup(ranking->handles, known_as);

	/* One of an epoch that has begun since the process was read waits for the next refresh. */
	if (key->detail > epoch)
		return true;
	if (!handle)
		g_hash_table_insert(ranking->handles, known_as, handle = handle__new(ranking, key));
	count(handle, tally);
	if (key->detail == epoch)
		return true;
	g_hash_table_steal(ranking->handles, known_as);
	retire(ranking, handle);
	return false;
}

static int by_launches(const void *left, const void *right)
{
	return compare_numbers(*(void *const *)left, *(void *const *)right);
}

static void search(struct ranking *ranking, struct handle *handle)
{
	struct name_request request = { (int64_t)ranking->process, ranking->epoch, ranking->pid,
		                        ranking->pid, handle->address };

	handle->was_searched = name_searcher__ask(ranking->searcher, &request);
	ranking->searches += handle->was_searched;
}

void ranking__ask_for_names(struct ranking *ranking, uint32_t epoch)
{
	g_autoptr(GPtrArray) unknown = g_ptr_array_new();

	if (epoch != ranking->epoch) {
		g_clear_pointer(&ranking->vote, name_vote__free);
		ranking->epoch = epoch;
		ranking->searches = ranking->examples = 0;
		ranking->name_bytes = 0;
	}
	FOR_EACH_VALUE(struct handle, handle, ranking->handles)
		if (!handle->was_looked_up && !handle->was_searched &&
		    ranking->searches < MAX_SEARCHES)
			g_ptr_array_add(unknown, handle);
	if (!unknown->len)
		return;
	ranking->vote = ranking->vote ?: name_vote__new();
	g_ptr_array_sort(unknown, by_launches);
	for (guint i = 0; i < MIN(unknown->len, SEARCHES_PER_REFRESH); i++)
		search(ranking, unknown->pdata[i]);
	FOR_EACH_VALUE(struct handle, handle, ranking->handles)
		if (handle->was_looked_up && handle->name && !handle->was_searched &&
		    ranking->examples++ < MAX_EXAMPLES)
			search(ranking, handle);
}

void ranking__take_findings(struct ranking *ranking, struct name_request *request)
{
	struct handle *handle =
		g_hash_table_lookup(ranking->handles, key_of(request->handle, ranking->epoch));

	/* After an unload, what was read may be another kernel's. */
	if (handle && request->ticket == ranking->epoch &&
	    totals__epoch(ranking->programs, ranking->pid) == ranking->epoch)
		ranking->has_news |= name_vote__add(ranking->vote, &request->findings,
		                                    HANDLE_UNKNOWN, NULL, handle);
}

static void take_verdict(void *ranking, void *voter, const char *name, bool is_confirmed)
{
	struct handle *handle = voter;

	if (!handle->was_looked_up)
		rename_handle(ranking, handle, name);
}

void ranking__finish(struct ranking *ranking, double seconds)
{
	g_autoptr(GHashTable) former = g_steal_pointer(&ranking->kernels);

	if (ranking->has_news && ranking->vote)
		name_vote__decide(ranking->vote, take_verdict, ranking);
	ranking->has_news = false;
	ranking->kernels = integer_map_new(ranked_kernel__free);
	FOR_EACH_VALUE(struct ranked_kernel, retired, ranking->retired) {
		*kernel_named(ranking->kernels, retired->name) = *retired;
		retired->rate = 0;
	}
	FOR_EACH_VALUE(struct handle, handle, ranking->handles) {
		struct ranked_kernel *kernel = kernel_named(ranking->kernels, handle->name);

		kernel->launches -= (double)handle->minus_tally / EXACT_WEIGHT;
		kernel->rate += (double)handle->recent / EXACT_WEIGHT;
		handle->recent = 0;
	}
	FOR_EACH_VALUE(struct ranked_kernel, kernel, ranking->kernels) {
		const struct ranked_kernel *was = g_hash_table_lookup(former, kernel->name);

		kernel->rate = seconds > 0 ? kernel->rate / seconds : was ? was->rate : 0;
	}
}

static int compare_kernels(const void *left, const void *right, void *by_rate)
{
	const struct ranked_kernel *a = left, *b = right;
	double first =
		by_rate && a->rate != b->rate ? b->rate - a->rate : b->launches - a->launches;

	return first ? (first > 0) - (first < 0) : g_strcmp0(a->name, b->name);
}

GArray *ranking__top(const struct ranking *ranking, guint count, bool by_rate)
{
	GArray *top = ARRAY_OF(struct ranked_kernel);

	FOR_EACH_VALUE(struct ranked_kernel, kernel, ranking->kernels)
		g_array_append_val(top, *kernel);
	g_array_sort_with_data(top, compare_kernels, GINT_TO_POINTER(by_rate));
	return g_array_set_size(top, MIN(count, top->len));
}
