#include "user/model/name_search.h"

enum {
	WORD = sizeof(uint64_t),
	MAX_NAME_BYTES = 64 << 10,
	MAX_FOUND_BYTES = 1 << 20,
	FIRST_READ_BYTES = 128,
	LOWEST_ADDRESS = 1 << 16,
	ADDRESS_BITS = 56,
	MALLOC_ALIGNMENT = 16,
	MALLOC_MIN_CHUNK = 32,
};

struct search {
	memory_reader *read;
	void *context;
	struct findings findings;
	size_t found_bytes;
};

struct object {
	uint64_t address;
	uint64_t words[SEARCHED_WORDS];
	size_t length;
};

static bool may_be_pointer(uint64_t word)
{
	return word >= LOWEST_ADDRESS && !(word >> ADDRESS_BITS);
}

static bool starts_name(char c)
{
	return g_ascii_isalpha(c) || c == '_';
}

static bool continues_name(char c)
{
	return g_ascii_isalnum(c) || c == '_' || c == '$' || c == '.';
}

/* True if an identifier is at the address. */
static bool try_string(struct search *search, uint64_t address, union name_path path)
{
	g_autofree char *text = NULL;
	size_t length = 0;

	for (size_t size = FIRST_READ_BYTES; size <= MAX_NAME_BYTES; size *= 8) {
		text = g_realloc(text, size);

		size_t got = search->read(search->context, address, text, size);

		if (!got || !starts_name(text[0]))
			return false;
		for (length = 0; length < got && continues_name(text[length]);)
			length++;
		search->found_bytes += length;
		if (length < got && !text[length]) {
			struct candidate candidate = { path, g_ref_string_new_intern(text) };

			g_array_append_val(search->findings.candidates, candidate);
			return true;
		}
		if (length < size)
			break;
	}
	return false;
}

/* The object's size if it looks like a block from glibc's malloc, so that we stay out of the next.
 */
static size_t malloc_extent(struct search *search, const struct object *object)
{
	uint64_t header;

	if (object->address % MALLOC_ALIGNMENT ||
	    search->read(search->context, object->address - WORD, &header, WORD) != WORD)
		return SEARCHED_WORDS;

	uint64_t size = header & ~UINT64_C(5), words = size / WORD - 1;

	if (size < MALLOC_MIN_CHUNK || size % MALLOC_ALIGNMENT || words >= object->length)
		return SEARCHED_WORDS;

	/* The next block's header says that this one is in use. */
	uint64_t next = object->words[words];

	return next % 2 && next >= MALLOC_MIN_CHUNK && !(next & 0xa) ? words : SEARCHED_WORDS;
}

/* In an array of handles, the pointers that they share come round again in the next one. */
static size_t array_extent(const struct object *object)
{
	for (size_t period = 2; period < object->length; period++) {
		uint64_t repeated = 0;

		for (size_t i = 0; i < period && i + period < object->length; i++) {
			uint64_t word = object->words[i];

			if (!may_be_pointer(word) || word != object->words[i + period])
				continue;
			if (repeated && repeated != word)
				return period;
			repeated = word;
		}
	}
	return SEARCHED_WORDS;
}

static void read_object(struct search *search, uint64_t address, struct object *object)
{
	object->address = address;
	object->length = address % WORD ? 0
	                                : search->read(search->context, address, object->words,
	                                               sizeof(object->words)) /
	                                          WORD;

	size_t extent = object->length ? malloc_extent(search, object) : 0;

	object->length = MIN(object->length, extent);
	if (extent == SEARCHED_WORDS)
		object->length = MIN(object->length, array_extent(object));
}

/* Gives the words that may point to further objects. */
static uint64_t try_words(struct search *search, const struct object *object, union name_path path)
{
	const char *bytes = (const char *)object->words;
	uint64_t leads = 0;

	for (size_t i = 0; i < object->length && search->found_bytes < MAX_FOUND_BYTES; i++) {
		const char *at = bytes + i * WORD;
		uint64_t word = object->words[i];

		path.last = i;
		path.is_pointer = false;
		if (starts_name(at[0]) && continues_name(at[1]) && continues_name(at[2]) &&
		    !(i && continues_name(at[-1])))
			try_string(search, object->address + i * WORD, path);
		path.is_pointer = true;
		if (may_be_pointer(word) && !try_string(search, word, path))
			leads |= UINT64_C(1) << i;
	}
	return leads;
}

static void candidate__clear(void *candidate)
{
	g_ref_string_release(((struct candidate *)candidate)->text);
}

struct findings name_search__run(uint64_t handle, memory_reader *read, void *context)
{
	struct search search = { read, context, { handle, 0, ARRAY_OF(struct candidate) } };
	struct object first, second;

	g_array_set_clear_func(search.findings.candidates, candidate__clear);
	read_object(&search, handle, &first);

	uint64_t leads = try_words(&search, &first, (union name_path){ 0 });

	for (size_t i = 0; i < first.length; i++) {
		uint64_t word = first.words[i];
		char byte;

		if (may_be_pointer(word) && read(context, word, &byte, 1))
			search.findings.pointer_words |= UINT64_C(1) << i;
		/* A pointer into the handle itself leads to nothing new. */
		if (!(leads >> i & 1) || word - handle < first.length * WORD)
			continue;
		read_object(&search, word, &second);
		try_words(&search, &second,
		          (union name_path){ .first = i, .in_second_object = true });
	}
	return search.findings;
}

void findings__clear(struct findings *findings)
{
	g_clear_pointer(&findings->candidates, g_array_unref);
}
