#include "uprobes/exports.h"

#include "uprobes/layouts.h"

#include <glib.h>

static const uint16_t blob_sizes[] = {
	[LAYOUT_LAUNCH_LIST] = sizeof(struct cuda_launch_params),
	[LAYOUT_SIZES] = sizeof(uint64_t),
	[LAYOUT_BYTES] = 1,
	[LAYOUT_UUID] = sizeof(struct cuda_uuid),
	[LAYOUT_COPY_2D] = sizeof(struct cuda_copy_2d),
	[LAYOUT_COPY_3D] = sizeof(struct cuda_copy_3d),
	[LAYOUT_COPY_3D_OPS] = sizeof(struct cuda_copy_3d_op),
	[LAYOUT_ARRAY_2D] = sizeof(struct cuda_array_2d),
	[LAYOUT_ARRAY_3D] = sizeof(struct cuda_array_3d),
	[LAYOUT_ALLOCATION_PROPERTIES] = sizeof(struct cuda_allocation_properties),
};

static bool has_stream_suffix(const char *symbol)
{
	return g_str_has_suffix(symbol, "_ptsz") || g_str_has_suffix(symbol, "_ptds");
}

struct variant exports__look_up(const char *symbol)
{
	struct variant variant = { .per_thread_stream = has_stream_suffix(symbol) };
	size_t length = strlen(symbol) - (variant.per_thread_stream ? strlen("_ptsz") : 0);
	size_t count;
	const struct export *table = exports__all(&count);

	for (const struct export *row = table; row < table + count && !variant.export; row++) {
		if (strncmp(row->name, symbol, length) != 0)
			continue;
		variant.is_v1 = row->flags & EXPORT_HAS_V1 && !strcmp(row->name + length, "_v2");
		if (variant.is_v1 || !row->name[length])
			variant.export = row;
	}
	return variant;
}

char *exports__folded_name(const char *symbol)
{
	return g_strndup(symbol, strcspn(symbol, "_"));
}

bool exports__is_polled(const char *symbol)
{
	return g_str_has_prefix(symbol, "cuEventQuery") ||
	       g_str_has_prefix(symbol, "cuStreamQuery");
}

static int slot_of(char letter)
{
	switch (g_ascii_tolower(letter)) {
	case 's':
		return SLOT_STREAM;
	case 'h':
		return SLOT_SUBJECT;
	case 'o':
	case 'i':
		return SLOT_OTHER;
	case 'n':
		return SLOT_SIZE;
	case 'c':
	case 'u':
		return SLOT_COUNT;
	case 'b':
		return SLOT_BLOB;
	default:
		return -1;
	}
}

static bool keeps_state(const struct export *export)
{
	return export->flags & EXPORT_RARE ||
	       (export->operation >= OP_ALLOC && export->operation <= OP_KERNEL_FUNCTION) ||
	       export->operation >= OP_CAPTURE_BEGIN;
}

static uint16_t traits_of(const struct export *export)
{
	static const uint16_t of_operations[OP_PROBE + 1] = {
		[OP_INIT] = API_INITIALISES,
		[OP_LAUNCH] = API_LAUNCHES,
		[OP_GRAPH_LAUNCH] = API_LAUNCHES,
		[OP_COPY] = API_SAMPLES_STACKS,
		[OP_SYNC_CONTEXT] = API_SAMPLES_STACKS,
		[OP_SYNC_STREAM] = API_SAMPLES_STACKS,
		[OP_SYNC_EVENT] = API_SAMPLES_STACKS,
		[OP_ALLOC] = API_HAS_STACK,
		[OP_MODULE_LOAD] = API_HAS_STACK,
		[OP_GET_FUNCTION] = API_GIVES_KERNEL,
		[OP_GET_KERNEL] = API_GIVES_KERNEL,
		[OP_KERNEL_FUNCTION] = API_GIVES_KERNEL,
		[OP_GPU_NOTES] = API_OUTLASTS_RECORDING,
		[OP_PROBE] = API_TIMED_BY_STACK,
	};
	static const uint16_t of_layouts[G_N_ELEMENTS(blob_sizes)] = {
		[LAYOUT_NAME] = API_BLOB_IS_TEXT,
		[LAYOUT_WIDE_NAME] = API_BLOB_IS_WIDE,
		[LAYOUT_NVTX_ATTRIBUTES] = API_BLOB_IS_ATTRIBUTES,
	};

	return of_operations[export->operation] | of_layouts[export->layout] |
	       (export->operation >= OP_NVTX_MARK ? API_OF_LIBRARY : 0) |
	       (keeps_state(export) ? API_KEEPS_STATE : 0) |
	       (export__has(export, 'c') ? API_BLOB_IS_ARRAY : 0);
}

struct api_spec variant__spec(const struct variant *variant)
{
	const struct export *export = variant->export;
	struct api_spec spec = { 0 };

	if (!export)
		return spec;

	int arguments = (int)strlen(export->signature);

	for (int i = 0; i < arguments; i++) {
		int slot = slot_of(export->signature[i]);

		/* Structures from before CUDA 3.2 have another layout, and no 64-bit program uses
		 * them. */
		if (slot < 0 || (slot == SLOT_BLOB && variant->is_v1))
			continue;
		spec.position[slot] = i + 1;
		if (g_ascii_isupper(export->signature[i]))
			spec.outputs |= 1 << slot;
	}
	spec.stack_arguments = MAX(arguments - REGISTER_ARGUMENTS, 0);
	spec.traits = traits_of(export);
	spec.blob_size = blob_sizes[export->layout];
	if (export->layout == LAYOUT_LAUNCH_ARGUMENTS)
		spec.geometry = GEOMETRY_IN_ARGUMENTS;
	else if (export->layout == LAYOUT_LAUNCH_CONFIG)
		spec.geometry = GEOMETRY_IN_CONFIG;
	return spec;
}
