#include "user/reports/occupancy.h"

#include <math.h>

enum {
	WARP = 32,
	PARTITIONS = 4,
	REGISTERS_PER_PARTITION = 16384,
	REGISTER_UNIT = 256,
	RESERVED_SHARED_BYTES = 1024, /* for each block, from 8.0 */
};

/* From the tables of the CUDA programming guide. */
static const struct multiprocessor {
	int capability, warps, blocks, shared_kib;
} multiprocessors[] = {
	{ 70, 64, 32, 96 },   { 75, 32, 16, 64 },   { 80, 64, 32, 164 },  { 86, 48, 16, 100 },
	{ 87, 48, 16, 164 },  { 89, 48, 24, 100 },  { 90, 64, 32, 228 },  { 100, 64, 32, 228 },
	{ 103, 64, 32, 228 }, { 120, 48, 24, 100 }, { 121, 48, 24, 100 },
};

static int64_t round_up(int64_t value, int64_t unit)
{
	return (value + unit - 1) / unit * unit;
}

double occupancy__percent(int64_t capability, int64_t block_threads, int64_t registers,
                          int64_t shared_bytes)
{
	const struct multiprocessor *limits = multiprocessors,
				    *end = limits + G_N_ELEMENTS(multiprocessors);

	while (limits < end && limits->capability != capability)
		limits++;
	if (limits == end || block_threads <= 0 || block_threads > 1024 || registers <= 0 ||
	    registers > 255 || shared_bytes < 0 || shared_bytes > 1 << 20)
		return NAN;

	int64_t warps = round_up(block_threads, WARP) / WARP;
	int64_t shared = capability < 80 ? round_up(shared_bytes, 256)
	                                 : round_up(shared_bytes + RESERVED_SHARED_BYTES, 128);
	int64_t by_registers =
		REGISTERS_PER_PARTITION / round_up(registers * WARP, REGISTER_UNIT) * PARTITIONS;
	int64_t blocks = MIN(limits->blocks, MIN(limits->warps, by_registers) / warps);

	if (shared)
		blocks = MIN(blocks, limits->shared_kib * 1024 / shared);
	return 100.0 * (double)(blocks * warps) / limits->warps;
}
