/*
 * libgpbpf-nvtx.so: the tool that header-only NVTX loads. It keeps domains and registered strings
 * itself, so each event carries its names, and gpbpf can attach at any time.
 */
#include "user/inject/nvtx_events.h"
#include "user/inject/probe_point.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

enum {
	MAX_DOMAIN_BYTES = 256,
	MAX_TEXT_BYTES = 2048,
	BUCKETS = 1024,
	DEPTH_NOT_TRACKED = -2,
	/* From NVTX's own types. */
	CALLBACK_TABLE = 1,
	MODULE_CORE = 1,
	MODULE_DOMAINS = 5,
	MESSAGE_ASCII = 1,
	MESSAGE_WIDE = 2,
	MESSAGE_REGISTERED = 3,
};

struct attributes {
	uint8_t unread[32];
	uint32_t message_type;
	const void *message;
};

typedef void (*function)(void);

struct callback_table {
	size_t size;
	int (*get_functions)(int module, function ***slots, unsigned int *last);
};

/* A domain's handle, and a registered string's, is the address of its text. */
struct interned {
	struct interned *next;
	char text[];
};

DEFINE_PROBE_POINT(tell, "gpbpf_nvtx_event_v1", const char *texts, size_t size, uint64_t id,
                   const char *domain, uint64_t event);

/* The program's locale is not ours to rely on. Gives the length. */
static size_t encode(char *out, size_t room, const wchar_t *text)
{
	size_t length = 0;

	for (; text && *text && length + 5 <= room; text++) {
		uint32_t code = *text & 0x1fffff;
		int more = (code > 0x7f) + (code > 0x7ff) + (code > 0xffff);

		out[length++] = (char)(more ? 0xff80U >> more | code >> 6 * more : code);
		while (more--)
			out[length++] = (char)(0x80 | (code >> 6 * more & 0x3f));
	}
	out[length] = '\0';
	return length;
}

static size_t copy(char *out, size_t room, const char *text)
{
	size_t length = text ? strnlen(text, room - 1) : 0;

	memcpy(out, text ?: "", length);
	out[length] = '\0';
	return length;
}

/* With no lock, so that a fork at any moment is safe. */
static const char *intern(const char *text)
{
	static struct interned *_Atomic buckets[BUCKETS];
	size_t length = text ? strnlen(text, MAX_TEXT_BYTES) : 0, hash = 0;

	for (size_t i = 0; i < length; i++)
		hash = hash * 31 + (uint8_t)text[i];

	struct interned *_Atomic *bucket = &buckets[hash % BUCKETS];
	struct interned *fresh = calloc(1, sizeof(*fresh) + length + 1);

	if (!fresh)
		return "";
	copy(fresh->text, length + 1, text);
	do {
		fresh->next = *bucket;
		for (struct interned *old = fresh->next; old; old = old->next) {
			if (!strcmp(old->text, fresh->text)) {
				free(fresh);
				return old->text;
			}
		}
	} while (!atomic_compare_exchange_weak(bucket, &fresh->next, fresh));
	return fresh->text;
}

static uint64_t emit(enum nvtx_event event, const char *domain, uint32_t type, const void *message,
                     uint64_t id)
{
	static _Atomic uint64_t last_id;
	char texts[MAX_DOMAIN_BYTES + MAX_TEXT_BYTES];

	if (event == NVTX_START)
		id = atomic_fetch_add(&last_id, 1) + 1;
	if (!is_probed(tell))
		return id;

	size_t size = copy(texts, MAX_DOMAIN_BYTES, domain) + 1;

	if (type == MESSAGE_WIDE)
		size += encode(texts + size, MAX_TEXT_BYTES, message);
	else
		size += copy(texts + size, MAX_TEXT_BYTES,
		             type == MESSAGE_ASCII || type == MESSAGE_REGISTERED ? message : NULL);
	tell(texts, size + 1, id, domain, event);
	return id;
}

#define DEFINE_EVENT(name, event, type, result)                                                    \
	static type name##_in_domain(const char *domain, const struct attributes *attributes)      \
	{                                                                                          \
		uint64_t id = emit(event, domain, attributes ? attributes->message_type : 0,       \
		                   attributes ? attributes->message : NULL, 0);                    \
		return result(id);                                                                 \
	}                                                                                          \
	static type name##_with(const struct attributes *attributes)                               \
	{                                                                                          \
		return name##_in_domain(NULL, attributes);                                         \
	}                                                                                          \
	static type name##_ascii(const char *text)                                                 \
	{                                                                                          \
		return result(emit(event, NULL, MESSAGE_ASCII, text, 0));                          \
	}                                                                                          \
	static type name##_wide(const wchar_t *text)                                               \
	{                                                                                          \
		return result(emit(event, NULL, MESSAGE_WIDE, text, 0));                           \
	}
#define ITS_ID(id) (id)
#define NO_DEPTH(id) ((void)(id), DEPTH_NOT_TRACKED)

DEFINE_EVENT(mark, NVTX_MARK, int, NO_DEPTH)
DEFINE_EVENT(push, NVTX_PUSH, int, NO_DEPTH)
DEFINE_EVENT(start, NVTX_START, uint64_t, ITS_ID)

static int pop_in_domain(const char *domain)
{
	return NO_DEPTH(emit(NVTX_POP, domain, 0, NULL, 0));
}

static int pop(void)
{
	return pop_in_domain(NULL);
}

static void end_in_domain(const char *domain, uint64_t id)
{
	emit(NVTX_END, domain, 0, NULL, id);
}

static void end(uint64_t id)
{
	end_in_domain(NULL, id);
}

static const char *intern_wide(const wchar_t *text)
{
	char encoded[MAX_TEXT_BYTES] = "";

	encode(encoded, sizeof(encoded), text);
	return intern(encoded);
}

static const char *register_ascii(const char *domain, const char *text)
{
	return intern(text);
}

static const char *register_wide(const char *domain, const wchar_t *text)
{
	return intern_wide(text);
}

static void fill(const struct callback_table *table, int module, const void *const *functions,
                 size_t count)
{
	function **slots;
	unsigned int last;

	if (!table->get_functions(module, &slots, &last))
		return;
	for (size_t id = 0; id < count && id <= last; id++)
		if (functions[id] && slots[id])
			*slots[id] = (function)functions[id];
}

/* Called once by each library that uses NVTX. The indexes are NVTX's callback ids. */
PUBLIC int InitializeInjectionNvtx2(const void *(*get_table)(uint32_t id))
{
	static const void *const core[] = {
		[1] = mark_with, mark_ascii, mark_wide, start_with, start_ascii, start_wide, end,
		push_with,       push_ascii, push_wide, pop,
	};
	static const void *const domains[] = {
		[1] = mark_in_domain, start_in_domain, end_in_domain,
		push_in_domain,       pop_in_domain,   [10] = register_ascii,
		register_wide,        intern,          intern_wide,
	};
	const struct callback_table *table = get_table(CALLBACK_TABLE);

	if (!table)
		return false;
	fill(table, MODULE_CORE, core, sizeof(core) / sizeof(*core));
	fill(table, MODULE_DOMAINS, domains, sizeof(domains) / sizeof(*domains));
	return true;
}
