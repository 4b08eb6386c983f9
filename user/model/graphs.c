#include "user/model/graphs.h"

#include "user/model/shapes.h"
#include "user/model/streams.h"

enum {
	MAX_GRAPHS = 1 << 18,
	MAX_OPEN_CAPTURES = 1 << 12,
};

struct graph {
	int64_t id; /* 0 while it is opaque and has not been launched */
	bool is_opaque;
	bool is_executable;
};

struct graphs {
	struct process *process;
	GHashTable *by_handle;
	GPtrArray *open_captures;
};

struct graph_capture *capture__acquire(struct graph_capture *capture)
{
	return capture ? g_rc_box_acquire(capture) : NULL;
}

static void capture__clear(void *capture)
{
	g_hash_table_unref(((struct graph_capture *)capture)->counts);
}

void capture__release(struct graph_capture *capture)
{
	if (capture)
		g_rc_box_release_full(capture, capture__clear);
}

void capture__add_kernel(struct graph_capture *capture, int64_t function)
{
	size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(capture->counts, KEY(function)));

	capture->is_opaque |= function == NONE;
	g_hash_table_insert(capture->counts, KEY(function), KEY(count + 1));
}

struct graphs *graphs__new(struct process *process)
{
	struct graphs *graphs = g_new(struct graphs, 1);

	*graphs = (struct graphs){
		.process = process,
		.by_handle = integer_map_new(g_free),
		.open_captures = g_ptr_array_new_with_free_func((GDestroyNotify)capture__release),
	};
	return graphs;
}

void graphs__free(struct graphs *graphs)
{
	g_hash_table_unref(graphs->by_handle);
	g_ptr_array_unref(graphs->open_captures);
	g_free(graphs);
}

static struct graph *set_graph(struct graphs *graphs, uint64_t handle, struct graph graph)
{
	struct graph *copy = g_memdup2(&graph, sizeof(graph));

	if (g_hash_table_size(graphs->by_handle) == MAX_GRAPHS)
		graphs__forget(graphs, true);
	g_hash_table_insert(graphs->by_handle, KEY(handle), copy);
	return copy;
}

static int64_t write_graph(struct graphs *graphs, uint64_t handle, bool is_opaque)
{
	struct model *model = graphs->process->model;
	struct graph_row row = { model__next_id(model, TABLE_GRAPH), (int64_t)handle, is_opaque };

	model__add(model, TABLE_GRAPH, &row);
	return row.id;
}

int64_t graphs__launched(struct graphs *graphs, uint64_t handle)
{
	struct graph *graph = g_hash_table_lookup(graphs->by_handle, KEY(handle))
	                              ?: set_graph(graphs, handle, (struct graph){ 0, true, true });

	if (!graph->id)
		graph->id = write_graph(graphs, handle, true);
	return graph->id;
}

void graphs__forget(struct graphs *graphs, bool edits)
{
	for (guint i = 0; i < graphs->open_captures->len; i++)
		((struct graph_capture *)graphs->open_captures->pdata[i])->is_opaque = true;
	if (edits)
		g_hash_table_remove_all(graphs->by_handle);
}

static void begin_capture(struct graphs *graphs, const struct call *call)
{
	struct graph_capture *capture = g_rc_box_new(struct graph_capture);

	/* A capture into an existing graph adds to nodes that we may not have seen. */
	*capture = (struct graph_capture){ true, call->subject != 0, integer_map_new(NULL) };
	if (graphs->open_captures->len == MAX_OPEN_CAPTURES) {
		graphs__forget(graphs, false);
		g_ptr_array_set_size(graphs->open_captures, 0);
	}
	g_ptr_array_add(graphs->open_captures, capture);
	stream__join_capture(streams__find(call->process->cuda->streams, call), capture);
}

static void write_captured(struct graphs *graphs, uint64_t handle,
                           const struct graph_capture *capture)
{
	struct graph_kernel_row row = { write_graph(graphs, handle, false) };
	GHashTableIter kernels;
	void *function, *count;

	set_graph(graphs, handle, (struct graph){ row.graph });
	g_hash_table_iter_init(&kernels, capture->counts);
	while (g_hash_table_iter_next(&kernels, &function, &count)) {
		row.function = (int64_t)GPOINTER_TO_SIZE(function);
		row.count = (int64_t)GPOINTER_TO_SIZE(count);
		model__add(graphs->process->model, TABLE_GRAPH_KERNEL, &row);
	}
}

/* The capture began before we attached, so all that we saw on its stream went into it. */
static void end_unseen_capture(struct graphs *graphs, const struct call *call,
                               struct stream *stream)
{
	struct model *model = graphs->process->model;

	if (stream->finished_ns || !call->process->row.partial)
		return;
	shapes__write_totals(model->shapes);
	model__add(model, AMEND_CAPTURED,
	           &(struct captured_amendment){ call->process->row.id, (int64_t)call->stream });
	writer__flush(model->writer);
}

void graphs__end_capture(struct graphs *graphs, const struct call *call)
{
	struct stream *stream = streams__find(call->process->cuda->streams, call);
	struct graph_capture *capture = stream__capture(stream);
	/* Nodes added by hand during the capture, such as conditional ones, have left it opaque. */
	const struct graph *edited = g_hash_table_lookup(graphs->by_handle, KEY(call->subject));

	if (call->succeeded && capture && !capture->is_opaque && !(edited && edited->is_opaque))
		write_captured(graphs, call->subject, capture);
	else if (call->succeeded)
		set_graph(graphs, call->subject, (struct graph){ .is_opaque = true });
	if (capture) {
		capture->is_active = false;
		g_ptr_array_remove_fast(graphs->open_captures, capture);
	} else if (call->succeeded) {
		end_unseen_capture(graphs, call, stream);
	}
}

static void copy_graph(struct graphs *graphs, const struct call *call)
{
	const struct graph *source = g_hash_table_lookup(graphs->by_handle, KEY(call->other));
	const struct graph *former = g_hash_table_lookup(graphs->by_handle, KEY(call->subject));
	/* An update leaves nodes that were disabled as they are. */
	bool is_update = export__has(call->export, 'h');
	bool is_opaque =
		!source || source->is_opaque || (is_update && (!former || former->is_opaque));

	set_graph(graphs, call->subject,
	          (struct graph){ is_opaque ? 0 : source->id, is_opaque,
	                          strcmp(call->export->name, "cuGraphClone") != 0 });
}

static void edit_graph(struct graphs *graphs, const struct call *call)
{
	struct graph *graph = g_hash_table_lookup(graphs->by_handle, KEY(call->subject));

	if (call->subject) {
		if (!graph || !graph->is_opaque)
			set_graph(graphs, call->subject, (struct graph){ .is_opaque = true });
		return;
	}
	/* We do not know which graph the node is in. Executable ones are copies, and keep theirs.
	 */
	graphs__forget(graphs, false);
	FOR_EACH_VALUE(struct graph, any, graphs->by_handle)
		if (!any->is_executable && !any->is_opaque)
			*any = (struct graph){ .is_opaque = true };
}

void graphs__follow(struct graphs *graphs, const struct call *call)
{
	if (call->export->operation == OP_CAPTURE_BEGIN)
		begin_capture(graphs, call);
	else if (call->export->operation == OP_GRAPH_COPY)
		copy_graph(graphs, call);
	else if (call->export->operation == OP_GRAPH_EDIT)
		edit_graph(graphs, call);
	else
		g_hash_table_remove(graphs->by_handle, KEY(call->subject));
}
