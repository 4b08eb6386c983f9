/* A stand-in for NVML with two GPUs. STANDIN_GPU_USERS names a file of lines "GPU PID". */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	NOT_SUPPORTED = 3
};

struct process {
	uint32_t pid;
	uint64_t memory;
	uint32_t instances[2];
};

int nvmlInit_v2(void)
{
	return 0;
}

int nvmlDeviceGetCount_v2(uint32_t *count)
{
	*count = 2;
	return 0;
}

int nvmlDeviceGetHandleByIndex_v2(uint32_t index, uintptr_t *device)
{
	*device = index;
	return 0;
}

int nvmlDeviceGetUUID(uintptr_t device, char *text, uint32_t size)
{
	snprintf(text, size, "GPU-stand-in-%d", (int)device);
	return 0;
}

int nvmlDeviceGetName(uintptr_t device, char *text, uint32_t size)
{
	snprintf(text, size, "Stand-in GPU");
	return 0;
}

int nvmlDeviceGetCudaComputeCapability(uintptr_t device, int *major, int *minor)
{
	*major = 9;
	*minor = 0;
	return 0;
}

int nvmlDeviceGetUtilizationRates(uintptr_t device, uint32_t rates[2])
{
	rates[0] = 40 + device;
	rates[1] = 7;
	return 0;
}

int nvmlDeviceGetMemoryInfo(uintptr_t device, uint64_t memory[3])
{
	memory[0] = UINT64_C(80) << 30;
	memory[1] = UINT64_C(70) << 30;
	memory[2] = UINT64_C(10) << 30;
	return 0;
}

int nvmlDeviceGetPowerUsage(uintptr_t device, uint32_t *milliwatts)
{
	*milliwatts = 250000;
	return device ? NOT_SUPPORTED : 0;
}

int nvmlDeviceGetClockInfo(uintptr_t device, int type, uint32_t *megahertz)
{
	*megahertz = 1000 * type;
	return 0;
}

int nvmlDeviceGetCurrentClocksThrottleReasons(uintptr_t device, uint64_t *reasons)
{
	*reasons = device ? 0 : strtoull(getenv("STANDIN_THROTTLE") ?: "0", NULL, 0);
	return 0;
}

int nvmlDeviceGetComputeRunningProcesses_v3(uintptr_t device, uint32_t *count,
                                            struct process *processes)
{
	FILE *users = fopen(getenv("STANDIN_GPU_USERS") ?: "", "re");
	char line[64], *pid;

	*count = 0;
	while (users && fgets(line, sizeof(line), users))
		if (strtoul(line, &pid, 10) == device)
			processes[(*count)++] =
				(struct process){ strtoul(pid, NULL, 10), UINT64_C(3) << 30 };
	if (users)
		fclose(users);
	return 0;
}
