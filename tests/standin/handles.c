/*
 * The stand-in's modules and kernel handles. STANDIN_LAYOUT seeds where each type of handle keeps
 * its name, among decoys. STANDIN_AMBIGUOUS adds a decoy that cannot be told from the name.
 */
#include "standin.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	MAX_WORDS = 40,
	MAX_HANDLES = 1 << 16,
};

enum field {
	NAME,
	MODULE_NAME,
	FILE_NAME,
	SECTION_NAME,
	SIBLING,
	NUMBER,
	RIVAL,
	FIELDS
};

struct layout {
	int words;
	int places[MAX_WORDS]; /* of each field, then of the name in its descriptor */
	bool has_descriptor;
	bool is_in_array; /* with no allocator's header between handles */
	void **latest;
};

struct entry {
	void **handle;
	char *name;
	uint64_t module; /* 0 once it is unloaded */
	int type;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct layout layouts[2];
static struct entry entries[MAX_HANDLES];
static int entry_count, unloaded_count;

__attribute__((constructor)) static void choose_layouts(void)
{
	unsigned int seed = strtoul(getenv("STANDIN_LAYOUT") ?: "0", NULL, 10);

	for (struct layout *layout = layouts; layout < layouts + 2; layout++) {
		layout->words = FIELDS + 1 + rand_r(&seed) % (MAX_WORDS - FIELDS);
		layout->has_descriptor = rand_r(&seed) % 2;
		layout->is_in_array = rand_r(&seed) % 3 == 0;
		for (int i = 0; i < layout->words; i++) {
			int other = rand_r(&seed) % (i + 1);

			layout->places[i] = layout->places[other];
			layout->places[other] = i;
		}
	}
}

static void **allocate_handle(const struct layout *layout)
{
	static void *array[MAX_HANDLES * MAX_WORDS];
	static size_t used;

	if (!layout->is_in_array)
		return calloc(layout->words, sizeof(void *));
	used += layout->words;
	return array + used - layout->words;
}

static char *prefixed(const char *prefix, const char *name)
{
	char *text;

	return asprintf(&text, "%s%s", prefix, name) < 0 ? NULL : text;
}

static void fill(struct entry *entry)
{
	struct layout *layout = &layouts[entry->type];
	void **handle = entry->handle, **descriptor = NULL;

	if (layout->has_descriptor) {
		descriptor = calloc(layout->words, sizeof(void *));
		descriptor[layout->places[FIELDS]] = entry->name;
		descriptor[layout->places[MODULE_NAME]] = "sm_90";
	}
	handle[layout->places[NAME]] = descriptor ?: (void *)entry->name;
	handle[layout->places[MODULE_NAME]] = "the_module";
	handle[layout->places[FILE_NAME]] = "/build/kernels.cu";
	handle[layout->places[SECTION_NAME]] = prefixed(".text.", entry->name);
	handle[layout->places[SIBLING]] = layout->latest;
	handle[layout->places[NUMBER]] = (void *)(uintptr_t)entry_count;
	if (getenv("STANDIN_AMBIGUOUS"))
		handle[layout->places[RIVAL]] = prefixed("rival_", entry->name);
	layout->latest = handle;
}

/* The handle of an unloaded kernel is given out again first. */
static int look_up(void **handle, uint64_t module, const char *name, int type)
{
	struct entry *entry = NULL;

	pthread_mutex_lock(&lock);
	for (int i = 0; unloaded_count && i < entry_count && !entry; i++)
		if (!entries[i].module && entries[i].type == type)
			entry = &entries[i];
	unloaded_count -= entry != NULL;
	if (!entry) {
		entry = &entries[entry_count++];
		entry->handle = allocate_handle(&layouts[type]);
	}
	*entry = (struct entry){ entry->handle, strdup(name), module, type };
	fill(entry);
	*handle = entry->handle;
	pthread_mutex_unlock(&lock);
	return standin_succeed();
}

static const struct entry *entry_of(const void *handle)
{
	for (int i = 0; i < entry_count; i++)
		if (entries[i].handle == handle)
			return &entries[i];
	return NULL;
}

const char *standin_name_of(const void *handle)
{
	const struct entry *entry = entry_of(handle);

	return entry ? entry->name : "unknown";
}

int standin_load_module(uint64_t *module)
{
	static _Atomic uint64_t next = 0x6000000000;

	standin_delay();
	*module = atomic_fetch_add(&next, 0x100) + 0x100;
	return standin_succeed();
}

int standin_unload_module(uint64_t module)
{
	pthread_mutex_lock(&lock);
	for (int i = 0; i < entry_count; i++) {
		if (entries[i].module == module) {
			entries[i].module = 0;
			unloaded_count++;
		}
	}
	pthread_mutex_unlock(&lock);
	return standin_succeed();
}

int standin_get_function(void **function, uint64_t module, const char *name)
{
	return look_up(function, module, name, 0);
}

int standin_get_kernel(void **kernel, uint64_t library, const char *name)
{
	return look_up(kernel, library, name, 1);
}

int standin_function_of_kernel(void **function, const void *kernel)
{
	const struct entry *entry = entry_of(kernel);

	return entry ? look_up(function, entry->module, entry->name, 0) : 400;
}
