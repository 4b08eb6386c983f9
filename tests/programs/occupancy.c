/* Prints each case in which our occupancy differs from that of NVIDIA's header. */
#include "user/reports/occupancy.h"

#include <cuda_occupancy.h>

static void compare(int capability, int warps, size_t shared_kib, int threads, int registers,
                    size_t shared)
{
	size_t reserved = capability < 80 ? 0 : 1024;
	cudaOccDeviceProp device = { capability / 10,
		                     capability % 10,
		                     1024,
		                     32 * warps,
		                     65536,
		                     65536,
		                     32,
		                     48 << 10,
		                     shared_kib << 10,
		                     1,
		                     (shared_kib << 10) - reserved,
		                     reserved };
	cudaOccFuncAttributes kernel = { 1024, registers,
		                         .shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN,
		                         .maxDynamicSharedSizeBytes = shared,
		                         .numBlockBarriers = 1 };
	cudaOccDeviceState state = { .carveoutConfig = SHAREDMEM_CARVEOUT_MAX_SHARED };
	cudaOccResult result = { 0 };
	int failure = cudaOccMaxActiveBlocksPerMultiprocessor(&result, &device, &kernel, &state,
	                                                      threads, shared);
	int active_warps = result.activeBlocksPerMultiprocessor * ((threads + 31) / 32);

	if (failure || occupancy__percent(capability, threads, registers, (int64_t)shared) !=
	                       100.0 * active_warps / warps)
		printf("%d: %d threads, %d registers, %zu bytes: error %d, %d blocks\n", capability,
		       threads, registers, shared, failure, result.activeBlocksPerMultiprocessor);
}

int main(void)
{
	static const int gpus[][3] = { { 70, 64, 96 },   { 75, 32, 64 },   { 80, 64, 164 },
		                       { 86, 48, 100 },  { 87, 48, 164 },  { 89, 48, 100 },
		                       { 90, 64, 228 },  { 100, 64, 228 }, { 103, 64, 228 },
		                       { 120, 48, 100 }, { 121, 48, 100 } };

	for (size_t gpu = 0; gpu < sizeof(gpus) / sizeof(*gpus); gpu++)
		for (int threads = 20; threads <= 1024; threads += 100)
			for (int registers = 10; registers < 256; registers += 23)
				for (size_t shared = 0; shared < 60000; shared = 2 * shared + 700)
					compare(gpus[gpu][0], gpus[gpu][1], gpus[gpu][2], threads,
					        registers, shared);
	return 0;
}
