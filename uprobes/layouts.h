/* The structures that exports take by pointer, as cuda.h lays them out on 64-bit Linux. */
#pragma once

#include <stdint.h>

#include "bpf/records.h"

enum cuda_memory_type {
	CUDA_MEMORY_HOST = 1,
	CUDA_MEMORY_DEVICE = 2,
	CUDA_MEMORY_ARRAY = 3,
	CUDA_MEMORY_UNIFIED = 4,
};

enum {
	CUDA_STREAM_LEGACY = 1,
	CUDA_STREAM_PER_THREAD = 2,
	CUDA_STREAM_NON_BLOCKING = 1,
	CUDA_LOCATION_DEVICE = 1,
	CUDA_OPERAND_POINTER = 1,
};

struct cuda_uuid {
	uint8_t bytes[16];
};

struct cuda_launch_params {
	uint64_t function;
	struct geometry geometry;
	uint64_t stream;
};

struct cuda_copy_end {
	uint32_t memory_type;
	uint64_t host;
	uint64_t device;
	uint64_t array;
};

struct cuda_copy_2d {
	struct {
		uint64_t position[2];
		struct cuda_copy_end memory;
		uint64_t pitch;
	} from, to;
	uint64_t extent[2];
};

/* CUDA_MEMCPY3D_PEER is the same, with contexts in place of the reserved words. */
struct cuda_copy_3d {
	struct {
		uint64_t position[4];
		struct cuda_copy_end memory;
		uint64_t reserved;
		uint64_t pitch;
		uint64_t height;
	} from, to;
	uint64_t extent[3];
};

struct cuda_copy_3d_op {
	struct {
		uint32_t type;
		uint64_t pointer;
		uint64_t rest[3];
	} from, to;
	uint64_t extent[3]; /* in elements, which are bytes between two pointers */
	uint32_t access_order;
	uint32_t flags;
};

struct cuda_array_2d {
	uint64_t extent[2];
	uint32_t format;
	uint32_t channels;
};

struct cuda_array_3d {
	uint64_t extent[3];
	uint32_t format;
	uint32_t channels;
};

struct cuda_allocation_properties {
	uint32_t type;
	uint32_t handle_types;
	uint32_t location_type;
	int32_t location_id;
};
