#include "user/symbols/demangle.h"

#include "user/base/base.h"

#include <libiberty/demangle.h>
#include <setjmp.h>

enum {
	MAX_MANGLED_BYTES = 64 << 10,
	MAX_DEMANGLED_BYTES = 1 << 20, /* back-references let a short name expand without end */
	/* libiberty keeps about 100 bytes for each byte of the name on the stack, and recurses. */
	LONG_NAME_BYTES = 1024,
	LONG_NAME_STACK_BYTES = 256 << 20,
};

struct request {
	const char *name;
	int options;
	GString *text;
	bool done;
	jmp_buf too_long;
};

static void append(const char *piece, size_t length, void *data)
{
	struct request *request = data;

	g_string_append_len(request->text, piece, (gssize)length);
	if (request->text->len > MAX_DEMANGLED_BYTES)
		longjmp(request->too_long, 1); /* the callback interface allocates nothing */
}

static void *serve(void *data)
{
	struct request *request = data;

	if (!setjmp(request->too_long))
		request->done = cplus_demangle_v3_callback(request->name, request->options, append,
		                                           request);
	return NULL;
}

/* libiberty refuses long names unless its limit is lifted, and then needs a stack to match. */
static void serve_on_large_stack(struct request *request)
{
	pthread_attr_t attributes;
	pthread_t thread;

	request->options |= DMGL_NO_RECURSE_LIMIT;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, LONG_NAME_STACK_BYTES);
	if (!pthread_create(&thread, &attributes, serve, request))
		pthread_join(thread, NULL);
	pthread_attr_destroy(&attributes);
}

static char *demangle_with(const char *name, int options)
{
	struct request request = { .name = name, .options = options, .text = g_string_new(NULL) };
	size_t length = strlen(name);

	if (length < LONG_NAME_BYTES)
		serve(&request);
	else if (length <= MAX_MANGLED_BYTES)
		serve_on_large_stack(&request);
	if (!request.done)
		g_string_assign(request.text, name);
	return g_string_free(request.text, false);
}

char *demangle(const char *name)
{
	return demangle_with(name, DMGL_PARAMS | DMGL_ANSI);
}

/* Walks back over one bracketed group that ends just before `end`. */
static const char *start_of_group(const char *text, const char *end, char open, char close)
{
	int depth = 0, parentheses = 0;

	for (const char *at = end; at-- > text;) {
		/* An expression in parentheses may hold comparisons. */
		parentheses += (*at == ')') - (*at == '(');
		if (!parentheses)
			depth += (*at == close) - (*at == open);
		if (!depth)
			return at;
	}
	return end;
}

char *demangle__short(const char *name)
{
	g_autofree char *qualified = demangle_with(name, 0);
	const char *end = qualified + strlen(qualified);

	if (!strcmp(qualified, name))
		return g_steal_pointer(&qualified);
	if (end > qualified && end[-1] == '>')
		end = start_of_group(qualified, end, '<', '>');
	while (end > qualified && end[-1] == ']' && start_of_group(qualified, end, '[', ']') < end)
		end = start_of_group(qualified, end, '[', ']'); /* an ABI tag */

	const char *scope = g_strrstr_len(qualified, end - qualified, "::");
	const char *start = scope ? scope + 2 : qualified;

	return start < end ? g_strndup(start, end - start) : g_steal_pointer(&qualified);
}
