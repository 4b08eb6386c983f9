#include "user/model/transfers.h"

#include "uprobes/layouts.h"
#include "user/model/memory.h"

/* NONE where no memory could be that large. */
static int64_t times(int64_t bytes, uint64_t factor)
{
	int64_t product;

	return bytes == NONE || __builtin_mul_overflow(bytes, factor, &product) ? NONE : product;
}

static int64_t plus(int64_t left, int64_t right)
{
	int64_t sum;

	return left == NONE || right == NONE || __builtin_add_overflow(left, right, &sum) ? NONE
	                                                                                  : sum;
}

static int64_t volume(const uint64_t *extent, int dimensions)
{
	int64_t bytes = 1;

	for (int i = 0; i < dimensions; i++)
		bytes = times(bytes, extent[i]);
	return bytes;
}

/* An array leaves its unused dimensions at 0. */
static int64_t array_size(const uint64_t *extent, int dimensions, uint32_t format,
                          uint32_t channels)
{
	/* CUarray_format's plain integers and floats. Packed and compressed formats stay unknown.
	 */
	static const uint8_t element_sizes[] = {
		[1] = 1, [2] = 2, [3] = 4, [8] = 1, [9] = 2, [10] = 4, [16] = 2, [32] = 4
	};

	if (format >= G_N_ELEMENTS(element_sizes) || !element_sizes[format])
		return NONE;

	int64_t bytes = times(element_sizes[format], channels);

	for (int i = 0; i < dimensions; i++)
		bytes = times(bytes, MAX(extent[i], 1));
	return bytes;
}

static int64_t batch_size(const struct call *call)
{
	const uint64_t *sizes = call->blob;
	const struct cuda_copy_3d_op *operations = call->blob;
	int64_t bytes = 0;

	if (call->export->layout == LAYOUT_SIZES) {
		for (size_t i = 0; i < call->blob_size / sizeof(*sizes); i++)
			bytes = plus(bytes, times(1, sizes[i]));
		return bytes;
	}
	for (size_t i = 0; i < call->blob_size / sizeof(*operations); i++) {
		if (operations[i].from.type != CUDA_OPERAND_POINTER ||
		    operations[i].to.type != CUDA_OPERAND_POINTER)
			return NONE;
		bytes = plus(bytes, volume(operations[i].extent, 3));
	}
	return bytes;
}

static int64_t described_size(const struct call *call)
{
	const struct cuda_array_2d *flat = call->blob;
	const struct cuda_array_3d *deep = call->blob;

	switch (call->export->layout) {
	case LAYOUT_SIZES:
	case LAYOUT_COPY_3D_OPS:
		return batch_size(call);
	case LAYOUT_COPY_2D:
		return volume(((const struct cuda_copy_2d *)call->blob)->extent, 2);
	case LAYOUT_COPY_3D:
		return volume(((const struct cuda_copy_3d *)call->blob)->extent, 3);
	case LAYOUT_ARRAY_2D:
		return array_size(flat->extent, 2, flat->format, flat->channels);
	case LAYOUT_ARRAY_3D:
		return array_size(deep->extent, 3, deep->format, deep->channels);
	default:
		return NONE;
	}
}

int64_t transfers__size(const struct call *call)
{
	const struct export *export = call->export;

	if (!strpbrk(export->signature, "nN"))
		return call->blob ? described_size(call) : NONE;

	int64_t bytes = times(MAX(export->element_size, 1), call->size);

	return export__has(export, 'c') ? times(bytes, call->count) : bytes;
}

/* What is at an address, given what the call's name or structure says that it is. */
static enum memory_kind refine(const struct call *call, enum memory_kind stated, uint64_t address)
{
	if (stated == MEMORY_ARRAY)
		return stated;

	enum memory_kind known = memory__kind_at(call->process->cuda->memory, address);

	if (stated == MEMORY_UNKNOWN || known == MEMORY_MANAGED ||
	    (stated == MEMORY_HOST && known == MEMORY_PINNED))
		return known;
	return stated == MEMORY_HOST && !call->process->row.partial && known == MEMORY_UNKNOWN
	               ? MEMORY_PAGEABLE
	               : stated;
}

static enum memory_kind kind_of_end(const struct call *call, const struct cuda_copy_end *end)
{
	switch (end->memory_type) {
	case CUDA_MEMORY_HOST:
		return refine(call, MEMORY_HOST, end->host);
	case CUDA_MEMORY_DEVICE:
		return refine(call, MEMORY_DEVICE, end->device);
	case CUDA_MEMORY_ARRAY:
		return MEMORY_ARRAY;
	default:
		return refine(call, MEMORY_UNKNOWN, end->device);
	}
}

struct transfer transfers__describe(const struct call *call)
{
	const struct export *export = call->export;
	const struct cuda_copy_2d *flat = call->blob;
	const struct cuda_copy_3d *deep = call->blob;
	struct transfer transfer = { transfers__size(call) };

	if (export->operation != OP_COPY)
		return transfer;
	if (export->layout == LAYOUT_NONE) {
		transfer.from = refine(call, export->from, call->other);
		transfer.to = refine(call, export->to, call->subject);
	} else if (export->layout == LAYOUT_COPY_2D && flat) {
		transfer.from = kind_of_end(call, &flat->from.memory);
		transfer.to = kind_of_end(call, &flat->to.memory);
	} else if (export->layout == LAYOUT_COPY_3D && deep) {
		transfer.from = kind_of_end(call, &deep->from.memory);
		transfer.to = kind_of_end(call, &deep->to.memory);
	}
	return transfer;
}

bool transfers__waits_for_gpu(const struct call *call, struct transfer transfer)
{
	bool to_host = transfer.to >= MEMORY_HOST && transfer.to <= MEMORY_PINNED;
	bool from_gpu = transfer.from == MEMORY_DEVICE || transfer.from == MEMORY_ARRAY;

	/* A copy from pageable memory returns once it is staged, and an empty one does nothing. */
	return !(call->export->flags & EXPORT_ASYNC) && transfer.bytes > 0 &&
	       ((to_host && from_gpu) ||
	        (transfer.from == MEMORY_PINNED && transfer.to == MEMORY_DEVICE));
}
