#include "user/model/shapes.h"

#include "uprobes/results.h"

/* Past this we start afresh, which costs only some repeated rows. */
enum {
	MAX_SHAPES = 1 << 16
};

struct shape {
	struct shape_row row; /* first, so that a row can be a key */
	int64_t calls;
	int64_t total_ns;
};

struct shapes {
	struct writer *writer;
	const struct apis *apis;
	GHashTable *all;
	bool api_is_written[SITE_MAX_APIS];
};

#define KEY_BYTES (sizeof(struct shape_row) - offsetof(struct shape_row, process))

static guint hash_shape(const void *row)
{
	return hash_words(&((const struct shape_row *)row)->process,
	                  KEY_BYTES / sizeof(uint64_t)) >>
	       32;
}

static gboolean are_equal(const void *left, const void *right)
{
	size_t offset = offsetof(struct shape_row, process);

	return !memcmp((const char *)left + offset, (const char *)right + offset, KEY_BYTES);
}

struct shapes *shapes__new(struct writer *writer, const struct apis *apis)
{
	struct shapes *shapes = g_new0(struct shapes, 1);

	shapes->writer = writer;
	shapes->apis = apis;
	shapes->all = g_hash_table_new_full(hash_shape, are_equal, g_free, NULL);
	return shapes;
}

void shapes__free(struct shapes *shapes)
{
	g_hash_table_unref(shapes->all);
	g_free(shapes);
}

static const char *kind_of(const struct export *export)
{
	static const char *const kinds[] = {
		[OP_LAUNCH] = "launch",     [OP_GRAPH_LAUNCH] = "graph launch",
		[OP_COPY] = "copy",         [OP_MEMSET] = "memset",
		[OP_SYNC_CONTEXT] = "sync", [OP_SYNC_STREAM] = "sync",
		[OP_SYNC_EVENT] = "sync",   [OP_ALLOC] = "allocation",
		[OP_FREE] = "free",         [OP_MODULE_LOAD] = "module load",
	};

	return (export && export->operation < G_N_ELEMENTS(kinds) ? kinds[export->operation] : NULL)
	               ?: "other";
}

static void write_api(struct shapes *shapes, const struct api *api)
{
	const struct export *export = api->variant.export;
	g_autofree char *folded = exports__folded_name(api->symbol);

	writer__add(shapes->writer, TABLE_API,
	            &(struct api_row){ api->id, api->symbol, folded, kind_of(export),
	                               export && export->flags & EXPORT_ASYNC });
	shapes->api_is_written[api->id] = true;
}

static void write_failure(struct shapes *shapes, const struct api *api, int code)
{
	const struct result *result = results__look_up(code);

	writer__add(shapes->writer, TABLE_FAILURE,
	            &(struct failure_row){ api->id, code, result ? result->name : NULL,
	                                   result ? result->meaning : NULL,
	                                   results__is_routine(api->symbol, code) });
}

static struct shape *add_shape(struct shapes *shapes, const struct shape_row *row)
{
	const struct api *api = apis__get(shapes->apis, row->api);
	struct shape *shape = g_new(struct shape, 1);

	if (g_hash_table_size(shapes->all) == MAX_SHAPES)
		shapes__write_totals(shapes);
	*shape = (struct shape){ *row };
	shape->row.id = writer__next_id(shapes->writer, TABLE_SHAPE);
	g_hash_table_add(shapes->all, shape);
	writer__add(shapes->writer, TABLE_SHAPE, &shape->row);
	if (!shapes->api_is_written[api->id])
		write_api(shapes, api);
	if (row->result && row->result != NONE)
		write_failure(shapes, api, (int)row->result);
	return shape;
}

int64_t shapes__count(struct shapes *shapes, const struct shape_row *row, int calls,
                      int64_t duration_ns)
{
	struct shape *shape = g_hash_table_lookup(shapes->all, row) ?: add_shape(shapes, row);

	shape->calls += calls;
	shape->total_ns += duration_ns == NONE ? 0 : duration_ns;
	return shape->row.id;
}

static gboolean is_of_function(void *key, void *shape, void *function)
{
	return ((struct shape *)shape)->row.function == *(int64_t *)function;
}

void shapes__drop_function(struct shapes *shapes, int64_t function)
{
	g_hash_table_foreach_remove(shapes->all, is_of_function, &function);
}

void shapes__write_totals(struct shapes *shapes)
{
	FOR_EACH_VALUE(struct shape, shape, shapes->all)
		writer__add(shapes->writer, TABLE_SHAPE_TOTAL,
		            &(struct shape_total_row){
				    shape->row.id, shape->calls,
				    shape->row.timing == TIMING_WHOLE ? shape->total_ns : NONE });
	g_hash_table_remove_all(shapes->all);
	writer__expire(shapes->writer, TABLE_SHAPE, 0);
}
