#include "user/model/name_vote.h"

#include "user/symbols/demangle.h"

enum {
	MAX_KEPT_BYTES = 64 << 20,
	MIN_EXAMPLES = 2,
	MIN_VOTED_LENGTH = 3, /* shorter ones turn up by chance */
	SHARED_NAME_RATIO = 3,
};

struct voter {
	struct findings findings;
	void *owner;
	bool is_example;
	bool is_repeat; /* of a handle that was read again after an unload */
};

/* What the known names of one handle type have shown. */
struct examples {
	GHashTable *names;
	GHashTable *hits;       /* by path */
	uint64_t pointer_words; /* that all of them have */
};

struct name_vote {
	GArray *voters;
	GHashTable *latest; /* the index of each handle's last voter, from 1 */
	struct examples examples[HANDLE_TYPES];
	size_t kept_bytes;
};

struct path_tally {
	uint32_t distinct;
	uint32_t unique; /* strings that just one handle has here */
	bool has_mangled;
	bool is_echo; /* it reaches what another handle has by a shorter path */
};

struct tally {
	const struct name_vote *vote;
	struct path_tally paths[NAME_PATHS];
	GHashTable *holders; /* how many handles have a string at a path */
	GHashTable *nearest; /* each string's shortest path, plus 1 */
};

static void voter__clear(void *voter)
{
	findings__clear(&((struct voter *)voter)->findings);
}

struct name_vote *name_vote__new(void)
{
	struct name_vote *vote = g_new0(struct name_vote, 1);

	vote->voters = ARRAY_OF(struct voter);
	vote->latest = integer_map_new(NULL);
	g_array_set_clear_func(vote->voters, voter__clear);
	for (int type = 0; type < HANDLE_TYPES; type++)
		vote->examples[type] =
			(struct examples){ g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
			                                         NULL),
			                   integer_map_new(NULL), UINT64_MAX };
	return vote;
}

void name_vote__free(struct name_vote *vote)
{
	if (!vote)
		return;
	for (int type = 0; type < HANDLE_TYPES; type++) {
		g_hash_table_unref(vote->examples[type].names);
		g_hash_table_unref(vote->examples[type].hits);
	}
	g_array_unref(vote->voters);
	g_hash_table_unref(vote->latest);
	g_free(vote);
}

bool name_vote__is_full(const struct name_vote *vote)
{
	return vote->kept_bytes > MAX_KEPT_BYTES;
}

static size_t count_at(GHashTable *counts, uint64_t key)
{
	return GPOINTER_TO_SIZE(g_hash_table_lookup(counts, KEY(key)));
}

static size_t increment(GHashTable *counts, uint64_t key)
{
	size_t count = count_at(counts, key) + 1;

	g_hash_table_insert(counts, KEY(key), KEY(count));
	return count;
}

static void learn_from(struct examples *examples, const struct findings *findings, const char *name)
{
	if (!g_hash_table_add(examples->names, g_strdup(name)))
		return;
	examples->pointer_words &= findings->pointer_words;
	FOR_EACH_ITEM(struct candidate, candidate, findings->candidates)
		if (!strcmp(candidate->text, name))
			increment(examples->hits, candidate->path.number);
}

bool name_vote__add(struct name_vote *vote, struct findings *findings, enum handle_type type,
                    const char *name, void *owner)
{
	struct voter voter = { *findings, owner, type != HANDLE_UNKNOWN };
	size_t former = count_at(vote->latest, findings->handle);

	if (!findings->candidates || !findings->candidates->len || name_vote__is_full(vote))
		return false;
	if (voter.is_example)
		learn_from(&vote->examples[type], findings, name);
	if (former)
		g_array_index(vote->voters, struct voter, former - 1).is_repeat = true;
	FOR_EACH_ITEM(struct candidate, candidate, findings->candidates)
		vote->kept_bytes += sizeof(*candidate) + g_ref_string_length(candidate->text);
	g_array_append_val(vote->voters, voter);
	g_hash_table_insert(vote->latest, KEY(findings->handle), KEY(vote->voters->len));
	findings->candidates = NULL;
	return true;
}

/* Strings are interned, and user-space addresses leave the top bits free for the path. */
static uint64_t holding(const struct candidate *candidate)
{
	return (uintptr_t)candidate->text ^ (uint64_t)candidate->path.number << 50;
}

static void count_candidate(struct tally *tally, const struct candidate *candidate)
{
	struct path_tally *path = &tally->paths[candidate->path.number];
	size_t holders = increment(tally->holders, holding(candidate));
	size_t nearest = count_at(tally->nearest, (uintptr_t)candidate->text);

	path->distinct += holders == 1;
	path->unique += (holders == 1) - (holders == 2);
	path->has_mangled |= g_str_has_prefix(candidate->text, "_Z");
	if (!nearest || candidate->path.number + 1U < nearest)
		g_hash_table_insert(tally->nearest, candidate->text,
		                    KEY(candidate->path.number + 1));
}

static const struct candidate *candidate_at(const struct findings *findings, unsigned int path)
{
	FOR_EACH_ITEM(struct candidate, candidate, findings->candidates)
		if (candidate->path.number == path)
			return candidate;
	return NULL;
}

static void find_echoes(struct tally *tally, const struct findings *findings)
{
	FOR_EACH_ITEM(struct candidate, candidate, findings->candidates) {
		size_t nearest = count_at(tally->nearest, (uintptr_t)candidate->text) - 1;

		if (nearest >= candidate->path.number)
			continue;

		const struct candidate *own = candidate_at(findings, nearest);

		tally->paths[candidate->path.number].is_echo |=
			!own || own->text != candidate->text;
	}
}

static bool is_confirmed(const struct name_vote *vote, const struct findings *findings,
                         union name_path path)
{
	for (int type = 0; type < HANDLE_TYPES; type++) {
		const struct examples *examples = &vote->examples[type];
		size_t hits = count_at(examples->hits, path.number);
		/* A few of a type's pointers may be NULL in any one handle. */
		bool looks_alike = 4 * __builtin_popcountll(examples->pointer_words &
		                                            ~findings->pointer_words) <=
		                   __builtin_popcountll(examples->pointer_words);

		if (looks_alike && hits >= MIN_EXAMPLES &&
		    hits * 4 >= (size_t)g_hash_table_size(examples->names) * 3)
			return true;
	}
	return false;
}

static bool is_valid_mangling(const char *text)
{
	g_autofree char *demangled = demangle(text);

	return strcmp(demangled, text) != 0;
}

/* One kernel has a handle on each GPU, so some sharing is to be expected. */
static bool tells_handles_apart(const struct tally *tally, const struct candidate *candidate,
                                size_t holders)
{
	const struct path_tally *path = &tally->paths[candidate->path.number];

	if (g_ref_string_length(candidate->text) < MIN_VOTED_LENGTH || path->distinct < 2)
		return false;
	if (holders == 1)
		return path->unique >= 2 || path->has_mangled;
	return path->unique >= SHARED_NAME_RATIO * holders ||
	       g_str_has_prefix(candidate->text, "_Z");
}

/* A pointer to another handle, followed by the way to that one's name. */
static bool is_siblings(const struct tally *tally, const struct findings *findings,
                        const struct candidate *candidate)
{
	union name_path tail = { .last = candidate->path.last,
		                 .is_pointer = candidate->path.is_pointer };
	const struct candidate *own =
		candidate->path.in_second_object ? candidate_at(findings, tail.number) : NULL;

	return own && own->text != candidate->text &&
	       count_at(tally->holders, holding(own)) <=
	               count_at(tally->holders, holding(candidate));
}

/* Higher is better, and 0 does not count. Each reason outweighs all that follow it. */
static uint64_t score(const struct tally *tally, const struct findings *findings,
                      const struct candidate *candidate)
{
	const struct path_tally *path = &tally->paths[candidate->path.number];
	size_t holders = MAX(count_at(tally->holders, holding(candidate)), 1);
	bool confirmed = is_confirmed(tally->vote, findings, candidate->path);

	if (!confirmed && !tells_handles_apart(tally, candidate, holders))
		/* With nothing to compare it to, only a C++ name is known for a kernel's. */
		return holders == 1 && !is_siblings(tally, findings, candidate) &&
		       is_valid_mangling(candidate->text);
	return (uint64_t)confirmed << 63 |
	       (uint64_t)!is_siblings(tally, findings, candidate) << 62 |
	       (uint64_t)(UINT32_MAX - holders) << 3 | (uint64_t)!path->is_echo << 2 |
	       (uint64_t)path->has_mangled << 1;
}

static void judge(const struct tally *tally, const struct voter *voter, verdict_handler *handle,
                  void *context)
{
	const char *name = NULL;
	uint64_t best = 0;

	FOR_EACH_ITEM(struct candidate, candidate, voter->findings.candidates) {
		uint64_t points = score(tally, &voter->findings, candidate);

		if (points > best)
			name = candidate->text;
		else if (points == best && name != candidate->text)
			name = NULL;
		best = MAX(best, points);
	}
	handle(context, voter->owner, name, best >> 63);
}

void name_vote__decide(struct name_vote *vote, verdict_handler *handle, void *context)
{
	g_autofree struct tally *tally = g_new0(struct tally, 1);
	g_autoptr(GHashTable) holders = tally->holders = integer_map_new(NULL);
	g_autoptr(GHashTable) nearest = tally->nearest = integer_map_new(NULL);

	tally->vote = vote;
	FOR_EACH_ITEM(struct voter, voter, vote->voters)
		if (!voter->is_repeat)
			FOR_EACH_ITEM(struct candidate, candidate, voter->findings.candidates)
				count_candidate(tally, candidate);
	FOR_EACH_ITEM(struct voter, voter, vote->voters)
		if (!voter->is_repeat)
			find_echoes(tally, &voter->findings);
	FOR_EACH_ITEM(struct voter, voter, vote->voters)
		if (!voter->is_example)
			judge(tally, voter, handle, context);
}
