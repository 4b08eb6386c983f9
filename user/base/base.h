/* What every module uses: errors, clean-up and the clock. */
#pragma once

#include <errno.h>
#include <glib.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)

/* An integer that is not known. It becomes NULL in a trace. */
#define NONE INT64_MIN

/* An error's message is one line with the cause and the fix. Its code is an errno, or 0. */
void set_failure(GError **error, int code, const char *format, ...) G_GNUC_PRINTF(3, 4);
#define fail(error, ...)                                                                           \
	({                                                                                         \
		set_failure(error, 0, __VA_ARGS__);                                                \
		false;                                                                             \
	})
/* Appends ": " and the text of errno. */
#define fail_errno(error, ...)                                                                     \
	({                                                                                         \
		int code_ = errno;                                                                 \
		set_failure(error, code_, __VA_ARGS__);                                            \
		false;                                                                             \
	})

/* Prints "gpbpf: " and a line on standard error, with control characters escaped. */
void say(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* A line that the next one overwrites, on a terminal only. NULL erases it. */
void show_progress(const char *line);

static inline int64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

static inline int64_t now_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

static inline void close_fd(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved;
}

static inline int steal_fd(int *fd)
{
	int stolen = *fd;

	*fd = -1;
	return stolen;
}

#define AUTO_CLOSE __attribute__((cleanup(close_fd)))

/* Lets `AUTO(thing) *x` release x with thing__free() at the end of its scope. */
#define DEFINE_AUTO(type)                                                                          \
	static inline void type##__cleanup(struct type **pointer)                                  \
	{                                                                                          \
		type##__free(*pointer);                                                            \
	}
#define AUTO(type) __attribute__((cleanup(type##__cleanup))) struct type

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

/* Takes `text`, unless it is NULL: then the old text stays. */
static inline void replace_text(char **field, char *text)
{
	if (!text)
		return;
	g_free(*field);
	*field = text;
}

/* Hash tables keyed by a PID or a handle keep it in the pointer. */
#define KEY(integer) GSIZE_TO_POINTER((gsize)(integer))

static inline GHashTable *integer_map_new(void *free_value)
{
	return g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)free_value);
}

/* Its upper bits are the good ones. */
static inline uint64_t hash_words(const void *words, size_t count)
{
	uint64_t hash = 0, word;

	for (size_t i = 0; i < count; i++) {
		__builtin_memcpy(&word, (const char *)words + i * sizeof(word), sizeof(word));
		hash = (hash << 23 | hash >> 41) + word * 0x9e3779b97f4a7c15;
	}
	return (hash ^ hash >> 29) * 0xbf58476d1ce4e5b9;
}

#define FOR_EACH_VALUE(type, value, table)                                                         \
	for (GHashTableIter value##_iter,                                                          \
	     *value##_once = (g_hash_table_iter_init(&value##_iter, table), &value##_iter);        \
	     value##_once; value##_once = NULL)                                                    \
		for (type * value; g_hash_table_iter_next(value##_once, NULL, (void **)&value);)

#define REMOVE_CURRENT_VALUE(value) g_hash_table_iter_remove(value##_once)

/* Over a GArray. */
#define FOR_EACH_ITEM(type, item, array)                                                           \
	for (type *item = (type *)(void *)(array)->data;                                           \
	     item && item < (type *)(void *)(array)->data + (array)->len; item++)

#define ARRAY_OF(type) g_array_new(false, true, sizeof(type))

/* For sorting by an int64_t, which may be the first field of a struct. */
static inline int compare_numbers(const void *left, const void *right)
{
	int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;

	return (a > b) - (a < b);
}

/* NULL past either end. */
static inline void *item_at(const GPtrArray *array, int64_t index)
{
	return (uint64_t)index < array->len ? array->pdata[index] : NULL;
}

/* Defines `const char symbol[]` as a file's contents and a NUL. The Makefile names such files. */
#define EMBED(symbol, path)                                                                        \
	asm(".pushsection .rodata\n.global " #symbol "\n" #symbol ":\n.incbin \"" path             \
	    "\"\n.byte 0\n.popsection")
