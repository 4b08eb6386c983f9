/* The input is a process's memory, with a few handles at its start. */
#include "tests/fuzz/fuzz.h"
#include "user/model/name_vote.h"

enum {
	BASE = 0x100000,
	HANDLES = 4,
	HANDLE_BYTES = 64,
	NAME_BYTES = 16,
};

static size_t read_input(void *input, uint64_t address, void *buffer, size_t size)
{
	size_t length;
	const char *bytes = g_bytes_get_data(input, &length);

	if (address - BASE >= length)
		return 0;
	size = MIN(size, length - (address - BASE));
	memcpy(buffer, bytes + (address - BASE), size);
	return size;
}

static void take_verdict(void *is_named, void *voter, const char *name, bool is_confirmed)
{
	g_assert_true(!name || (*name && g_str_is_ascii(name)));
	*(bool *)is_named |= name != NULL;
}

static bool run(const uint8_t *bytes, size_t size)
{
	g_autoptr(GBytes) input = g_bytes_new_static(bytes, size);
	struct name_vote *vote = name_vote__new();
	bool is_named = false;

	for (int i = 0; i < HANDLES; i++) {
		struct findings findings =
			name_search__run(BASE + i * HANDLE_BYTES, read_input, input);

		name_vote__add(vote, &findings, i ? HANDLE_UNKNOWN : HANDLE_FUNCTION, "_Z2k0v",
		               NULL);
		findings__clear(&findings);
	}
	name_vote__decide(vote, take_verdict, &is_named);
	name_vote__free(vote);
	return is_named;
}

static GBytes *seed(void)
{
	struct {
		uint64_t handles[HANDLES][HANDLE_BYTES / 8];
		char names[HANDLES][NAME_BYTES];
	} memory = { 0 };

	for (int i = 0; i < HANDLES; i++) {
		memory.handles[i][1] = BASE + sizeof(memory.handles) + i * sizeof(*memory.names);
		memory.handles[i][3] = BASE + (i + 1) % HANDLES * HANDLE_BYTES;
		g_snprintf(memory.names[i], NAME_BYTES, "_Z2k%dv", i);
	}
	return g_bytes_new(&memory, sizeof(memory));
}

const struct fuzz_target name_learning = { "name_learning", seed, run, 500 };
