#include "uprobes/tallies.h"

#include "uprobes/layouts.h"

#include <stddef.h>

static enum direction direction_of(const struct export *export)
{
	if (!export->from || !export->to)
		return DIRECTION_UNKNOWN;
	if (export->from == MEMORY_HOST)
		return HOST_TO_DEVICE;
	return export->to == MEMORY_HOST ? DEVICE_TO_HOST : DEVICE_TO_DEVICE;
}

static struct tally_spec of_copy(const struct variant *variant)
{
	const struct export *export = variant->export;
	struct tally_spec tally = { FAMILY_COPY, .direction = direction_of(export),
		                    .is_timed = !(export->flags & EXPORT_ASYNC),
		                    .is_v1 = variant->is_v1 };

	if (export->layout == LAYOUT_SIZES) {
		tally.dimensions = 1;
	} else if (export->layout == LAYOUT_COPY_2D) {
		tally.dimensions = 2;
		tally.extent_offset = offsetof(struct cuda_copy_2d, extent);
	} else if (export->layout != LAYOUT_NONE) {
		tally.dimensions = 3;
		tally.extent_offset = export->layout == LAYOUT_COPY_3D
		                              ? offsetof(struct cuda_copy_3d, extent)
		                              : offsetof(struct cuda_copy_3d_op, extent);
	}
	return tally;
}

/* Only of linear memory on the GPU, in the calls that 64-bit programs make. */
static struct tally_spec of_memory(const struct variant *variant, enum tally_effect effect)
{
	const struct export *export = variant->export;

	if (variant->is_v1 || export->to == MEMORY_PINNED || export->to == MEMORY_ARRAY)
		return (struct tally_spec){ NO_FAMILY };
	return (struct tally_spec){ FAMILY_MEMORY, .effect = effect, .is_timed = true };
}

struct tally_spec variant__tally_spec(const struct variant *variant)
{
	switch (variant->export ? variant->export->operation : OP_OTHER) {
	case OP_INIT:
		return (struct tally_spec){ NO_FAMILY, .effect = TALLY_INIT };
	case OP_LAUNCH:
		return (struct tally_spec){ FAMILY_LAUNCH };
	case OP_GRAPH_LAUNCH:
		return (struct tally_spec){ FAMILY_GRAPH_LAUNCH };
	case OP_COPY:
		return of_copy(variant);
	case OP_SYNC_CONTEXT:
	case OP_SYNC_STREAM:
	case OP_SYNC_EVENT:
		return (struct tally_spec){ FAMILY_SYNC, .is_timed = true };
	case OP_ALLOC:
		return of_memory(variant, TALLY_ALLOCATION);
	case OP_FREE:
		return of_memory(variant, TALLY_FREE);
	case OP_GET_FUNCTION:
	case OP_GET_KERNEL:
		return (struct tally_spec){ FAMILY_LOOKUP, .effect = TALLY_NAME, .is_timed = true };
	case OP_KERNEL_FUNCTION:
		return (struct tally_spec){ FAMILY_LOOKUP, .effect = TALLY_NAME_OF_KERNEL,
			                    .is_timed = true };
	case OP_MODULE_UNLOAD:
		return (struct tally_spec){ NO_FAMILY, .effect = TALLY_UNLOAD };
	case OP_CONTEXT_DESTROY:
	case OP_PRIMARY_RELEASE:
	case OP_PRIMARY_RESET:
		return (struct tally_spec){ NO_FAMILY, .effect = TALLY_RESET };
	default:
		return (struct tally_spec){ NO_FAMILY };
	}
}
