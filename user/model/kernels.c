#include "user/model/kernels.h"

#include "user/model/contexts.h"
#include "user/model/name_vote.h"
#include "user/model/names.h"
#include "user/model/omissions.h"
#include "user/model/shapes.h"
#include "user/symbols/demangle.h"

enum {
	MAX_HANDLES = 1 << 18,
	MAX_NAME_BYTES = 128 << 20,
	MAX_EXAMPLES = 16, /* of each type */
	VOTING_SHARE = 20, /* voting takes at most one part in this many of our time */
};

struct kernels {
	struct process *process;
	GHashTable *by_handle;
	GHashTable *libraries; /* by the handle of their module */
	size_t name_bytes;
	int64_t last_unload_ns;

	struct name_vote *vote; /* NULL until an unknown handle is launched */
	GHashTable *searched;   /* the functions that the searcher or the vote knows, by ticket */
	int examples[HANDLE_TYPES];
	bool has_news;
	int64_t next_vote_ns;
};

static void function__clear(void *function)
{
	g_clear_pointer(&((struct function *)function)->name, g_ref_string_release);
}

static void function__release(void *function)
{
	g_rc_box_release_full(function, function__clear);
}

struct kernels *kernels__new(struct process *process)
{
	struct kernels *kernels = g_new(struct kernels, 1);

	*kernels = (struct kernels){
		.process = process,
		.by_handle = integer_map_new(function__release),
		.libraries = integer_map_new(NULL),
		.searched = integer_map_new(function__release),
	};
	return kernels;
}

void kernels__free(struct kernels *kernels)
{
	name_vote__free(kernels->vote);
	g_hash_table_unref(kernels->by_handle);
	g_hash_table_unref(kernels->libraries);
	g_hash_table_unref(kernels->searched);
	g_free(kernels);
}

static bool passes_filter(const struct model *model, const char *name)
{
	const GRegex *filter = model->options.kernel_filter;

	if (!filter || !name || g_regex_match(filter, name, 0, NULL))
		return true;

	g_autofree char *demangled = demangle(name);

	return g_regex_match(filter, demangled, 0, NULL);
}

static void write_function(struct kernels *kernels, struct function *function)
{
	struct model *model = kernels->process->model;

	model__add(model, TABLE_FUNCTION,
	           &(struct function_row){ function->id, (int64_t)function->handle,
	                                   function->name ? names__intern(model, function->name)
	                                                  : NONE,
	                                   function->name ? function->source : NULL });
	function->is_filtered_out = !passes_filter(model, function->name);
	if (!function->is_filtered_out || !function->kept_calls)
		return;
	model__add(model, AMEND_FILTERED_CALLS,
	           &(struct filtered_amendment){ function->id, function->first_call,
	                                         function->last_call });
	shapes__drop_function(model->shapes, function->id);
	omissions__count_filtered(model->omissions, function->kept_calls);
	model->counts.calls -= function->kept_calls;
	function->kept_calls = 0;
}

static void rename_learned(struct kernels *kernels, struct function *function, const char *name,
                           const char *source)
{
	/* What we read after the handle was retired may have been its next kernel's. */
	if (function->retired_ns && function->retired_ns <= function->searched_ns)
		name = NULL;
	if (!g_strcmp0(name, function->name) && (!name || source == function->source))
		return;
	function__clear(function);
	function->name = name ? g_ref_string_new_intern(name) : NULL;
	function->source = source;
	write_function(kernels, function);
}

static void retire(struct kernels *kernels, struct function *function, int64_t time_ns)
{
	function->retired_ns = time_ns;
	if (function->id)
		writer__expire(kernels->process->model->writer, TABLE_FUNCTION, function->id);
	if (function->type == HANDLE_UNKNOWN && time_ns <= function->searched_ns)
		rename_learned(kernels, function, NULL, NULL);
}

/* With no owner or context given, all of them. */
static void retire_some(struct kernels *kernels, uint64_t owner, const struct context *context,
                        int64_t time_ns)
{
	kernels->last_unload_ns = time_ns;
	FOR_EACH_VALUE(struct function, function, kernels->by_handle) {
		uint64_t library = GPOINTER_TO_SIZE(
			g_hash_table_lookup(kernels->libraries, KEY(function->owner)));
		bool other_owner =
			owner && function->owner && function->owner != owner && library != owner;
		bool other_context =
			context && (function->type == HANDLE_KERNEL ||
		                    (function->context && function->context->is_known &&
		                     context->is_known && function->context != context));

		/* One born since the unload began is already the handle's next kernel. */
		if (other_owner || other_context ||
		    (function->type != HANDLE_UNKNOWN && function->born_ns > time_ns))
			continue;
		retire(kernels, function, time_ns);
		REMOVE_CURRENT_VALUE(function);
	}
}

void kernels__release_context(struct kernels *kernels, const struct context *context,
                              int64_t time_ns)
{
	retire_some(kernels, 0, context, time_ns);
}

void kernels__forget(struct kernels *kernels, int64_t time_ns)
{
	retire_some(kernels, 0, NULL, time_ns);
	g_hash_table_remove_all(kernels->libraries);
	kernels->name_bytes = 0;
}

static void search(struct kernels *kernels, struct function *function, pid_t tid)
{
	struct process *process = kernels->process;
	struct name_request request = {
		.process = process->row.id,
		.ticket = model__next_id(process->model, TABLE_FUNCTION),
		.pid = (pid_t)process->row.pid,
		.tid = tid,
		.handle = function->handle,
	};

	if (!name_vote__is_full(kernels->vote) &&
	    name_searcher__ask(process->model->searcher, &request))
		g_hash_table_insert(kernels->searched, KEY(request.ticket),
		                    g_rc_box_acquire(function));
}

static void offer_as_example(struct kernels *kernels, struct function *function, pid_t tid)
{
	if (kernels->vote && function->type != HANDLE_UNKNOWN &&
	    kernels->examples[function->type] < MAX_EXAMPLES) {
		kernels->examples[function->type]++;
		search(kernels, function, tid);
	}
}

static struct function *add_function(struct kernels *kernels, const struct call *call,
                                     struct function fields)
{
	struct function *former = g_hash_table_lookup(kernels->by_handle, KEY(call->subject));

	if (former && former->type != HANDLE_UNKNOWN && former->name == fields.name &&
	    former->owner == fields.owner) {
		function__clear(&fields);
		return former;
	}
	/* A lookup of a handle that was never unloaded names its earlier launches too. */
	if (former && former->type == HANDLE_UNKNOWN && fields.name &&
	    former->born_ns > kernels->last_unload_ns) {
		function__clear(former);
		former->name = fields.name;
		former->source = fields.source;
		former->type = fields.type;
		former->owner = fields.owner;
		write_function(kernels, former);
		return former;
	}
	if (former)
		retire(kernels, former, call->start_ns);
	if (g_hash_table_size(kernels->by_handle) == MAX_HANDLES ||
	    kernels->name_bytes > MAX_NAME_BYTES)
		kernels__forget(kernels, call->end_ns);

	struct function *function = g_rc_box_dup(sizeof(fields), &fields);

	function->handle = call->subject;
	function->born_ns = call->end_ns;
	kernels->name_bytes += fields.name ? g_ref_string_length(fields.name) : 0;
	g_hash_table_insert(kernels->by_handle, KEY(call->subject), function);
	offer_as_example(kernels, function, call->thread->tid);
	return function;
}

static void note_lookup(struct kernels *kernels, const struct call *call, const char *name,
                        uint64_t owner)
{
	bool is_kernel = call->export->operation == OP_GET_KERNEL;
	struct function *former = g_hash_table_lookup(kernels->by_handle, KEY(call->subject));

	if (name) {
		add_function(kernels, call,
		             (struct function){
				     .name = g_ref_string_new_intern(name),
				     .source = "lookup",
				     .type = is_kernel ? HANDLE_KERNEL : HANDLE_FUNCTION,
				     .owner = owner,
				     .context = contexts__current(call->process->cuda->contexts,
		                                                  call->thread),
			     });
	} else if (former && former->type != HANDLE_UNKNOWN) {
		retire(kernels, former, call->start_ns);
		g_hash_table_remove(kernels->by_handle, KEY(call->subject));
	}
}

/* A forked child has its ancestor's handles, as they were at the fork. */
static const struct function *find_inherited(const struct kernels *kernels, uint64_t handle)
{
	for (const struct process *child = kernels->process; child->kernels_donor;) {
		const struct process *donor =
			g_hash_table_lookup(child->model->by_id, KEY(child->kernels_donor));

		if (!donor || !donor->cuda || child->cuda->kernels->last_unload_ns)
			return NULL;

		const struct function *function =
			g_hash_table_lookup(donor->cuda->kernels->by_handle, KEY(handle));

		if (function && function->type != HANDLE_UNKNOWN)
			return function->born_ns < child->forked_ns ? function : NULL;
		child = donor;
	}
	return NULL;
}

void kernels__follow(struct kernels *kernels, const struct call *call)
{
	const struct function *kernel;

	switch (call->export->operation) {
	case OP_MODULE_UNLOAD:
		retire_some(kernels, call->subject, NULL, call->start_ns);
		g_hash_table_remove(kernels->libraries, KEY(call->subject));
		break;
	case OP_LIBRARY_MODULE:
		if (g_hash_table_size(kernels->libraries) == MAX_HANDLES)
			kernels__forget(kernels, call->start_ns);
		g_hash_table_insert(kernels->libraries, KEY(call->subject), KEY(call->other));
		break;
	case OP_GET_FUNCTION:
	case OP_GET_KERNEL:
		note_lookup(kernels, call, call->blob, call->other);
		break;
	case OP_KERNEL_FUNCTION:
		kernel = g_hash_table_lookup(kernels->by_handle, KEY(call->other))
		                 ?: find_inherited(kernels, call->other);
		if (call->subject != call->other)
			note_lookup(kernels, call,
			            kernel && kernel->type != HANDLE_UNKNOWN ? kernel->name : NULL,
			            kernel ? kernel->owner : 0);
		break;
	default:
		g_hash_table_remove(kernels->libraries, KEY(call->subject));
	}
}

static struct function *meet_handle(struct kernels *kernels, const struct call *call)
{
	const struct function *inherited = find_inherited(kernels, call->subject);

	if (inherited)
		return add_function(
			kernels, call,
			(struct function){ .name = g_ref_string_acquire(inherited->name),
		                           .source = inherited->source,
		                           .type = inherited->type,
		                           .owner = inherited->owner });
	if (!kernels->vote) {
		kernels->vote = name_vote__new();
		FOR_EACH_VALUE(struct function, known, kernels->by_handle)
			offer_as_example(kernels, known, call->thread->tid);
	}

	struct function *function = add_function(kernels, call, (struct function){ 0 });

	search(kernels, function, call->thread->tid);
	return function;
}

struct function *kernels__launched(struct kernels *kernels, const struct call *call)
{
	struct function *function = g_hash_table_lookup(kernels->by_handle, KEY(call->subject))
	                                    ?: meet_handle(kernels, call);

	if (!function->id) {
		function->id = model__next_id(kernels->process->model, TABLE_FUNCTION);
		write_function(kernels, function);
	}
	return function;
}

bool kernels__keep_launch(struct function *function, const struct call *call)
{
	if (function->is_filtered_out) {
		omissions__count_filtered(call->process->model->omissions, 1);
		return false;
	}
	if (!function->kept_calls++)
		function->first_call = call->id;
	function->last_call = call->id;
	return true;
}

void kernels__take_findings(struct kernels *kernels, struct name_request *request)
{
	struct function *function = g_hash_table_lookup(kernels->searched, KEY(request->ticket));
	int64_t end_ns = kernels->process->row.end_ns;

	if (!function)
		return;
	function->searched_ns = request->searched_ns;
	if ((function->retired_ns && function->retired_ns <= function->searched_ns) ||
	    (end_ns != NONE && end_ns <= function->searched_ns) ||
	    !name_vote__add(kernels->vote, &request->findings, function->type, function->name,
	                    function))
		g_hash_table_remove(kernels->searched, KEY(request->ticket));
	else
		kernels->has_news = true;
}

static void take_verdict(void *kernels, void *voter, const char *name, bool is_confirmed)
{
	struct function *function = voter;

	if (function->type == HANDLE_UNKNOWN)
		rename_learned(kernels, function, name, is_confirmed ? "learned" : "voted");
}

void kernels__vote(struct kernels *kernels, bool is_last)
{
	if (!kernels->has_news)
		return;

	int64_t start_ns = now_ns();

	if (!is_last && start_ns < kernels->next_vote_ns && kernels->process->row.end_ns == NONE)
		return;
	name_vote__decide(kernels->vote, take_verdict, kernels);
	kernels->has_news = false;
	kernels->next_vote_ns = start_ns + VOTING_SHARE * (now_ns() - start_ns);
}
