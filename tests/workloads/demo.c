/* The workload of `make demo`: two forked workers that copy, launch and wait. `probe` only tries
 * cuInit. */
#include "driver_api.h"

#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	WORKERS = 2,
	STEPS = 200,
	LAYERS = 12,
	BLOCK = 256,
	GRID = 1024,
};

/* Each thread applies one instruction to its own element. */
#define KERNEL(name, instruction)                                                                  \
	".visible .entry " name "(.param .u64 values) {\n"                                         \
	".reg .u32 %b, %n, %t; .reg .u64 %p, %o; .reg .f32 %v;\n"                                  \
	"ld.param.u64 %p, [values]; cvta.to.global.u64 %p, %p;\n"                                  \
	"mov.u32 %b, %ctaid.x; mov.u32 %n, %ntid.x; mov.u32 %t, %tid.x;\n"                         \
	"mad.lo.u32 %t, %b, %n, %t; mul.wide.u32 %o, %t, 4; add.u64 %p, %p, %o;\n"                 \
	"ld.global.f32 %v, [%p]; " instruction "; st.global.f32 [%p], %v; ret; }\n"
#define SCALE "_ZN4demo5scaleEPf"
#define RELU "_ZN4demo4reluEPf"

static const char ptx[] =
	".version 6.0\n.target sm_50\n.address_size 64\n" KERNEL(SCALE, "mul.f32 %v, %v, 0.5")
		KERNEL(RELU, "max.f32 %v, %v, 0.0");

#define CHECK(name, ...)                                                                           \
	do {                                                                                       \
		int result = CU(name, __VA_ARGS__);                                                \
		if (result) {                                                                      \
			fprintf(stderr, "demo: " #name " failed with %d\n", result);               \
			_exit(EXIT_FAILURE);                                                       \
		}                                                                                  \
	} while (0)

static void work(void)
{
	static float batch[GRID * BLOCK];
	uint64_t context, module, scale, relu, values;
	void *parameters[] = { &values };

	CHECK(cuInit, 0);
	CHECK(cuDevicePrimaryCtxRetain, &context, 0);
	CHECK(cuCtxSetCurrent, context);
	CHECK(cuModuleLoadData, &module, ptx);
	CHECK(cuModuleGetFunction, &scale, module, SCALE);
	CHECK(cuModuleGetFunction, &relu, module, RELU);
	CHECK(cuMemAlloc_v2, &values, sizeof(batch));
	for (int step = 0; step < STEPS; step++) {
		usleep(2000); /* reading the next batch */
		CHECK(cuMemcpyHtoD_v2, values, batch, sizeof(batch));
		for (int layer = 0; layer < LAYERS; layer++)
			CHECK(cuLaunchKernel, layer % 3 ? scale : relu, GRID, 1, 1, BLOCK, 1, 1, 0,
			      0, parameters);
		CHECK(cuCtxSynchronize, 0);
	}
	CHECK(cuMemFree_v2, values);
}

int main(int count, char **arguments)
{
	int status, failed = 0;

	if (count > 1 && !strcmp(arguments[1], "probe"))
		return CU(cuInit, 0) != 0;
	if (count > 1 && !strcmp(arguments[1], "ptx"))
		return puts(ptx) < 0;
	for (int i = 0; i < WORKERS; i++) {
		if (!fork()) {
			work();
			_exit(EXIT_SUCCESS);
		}
	}
	while (wait(&status) > 0)
		failed |= status;
	return failed != 0;
}
