/* A library of functions to probe, in the shapes that NVTX, NCCL and OpenGL give theirs. */
#include <unistd.h>

int (*volatile tool)(const char *);
int (*volatile implementation)(unsigned int) = usleep;

#define NVTX(name)                                                                                 \
	int name(const char *text)                                                                 \
	{                                                                                          \
		int (*function)(const char *) = tool;                                              \
		return function ? function(text) : -2;                                             \
	}

NVTX(nvtxRangePushA)
NVTX(nvtxRangePop)
NVTX(nvtxRangeStartA)
NVTX(nvtxRangeEnd)
NVTX(nvtxMarkA)
NVTX(ncclAllReduce)

/* It has no instruction that the kernel emulates. */
int nvtxMarkW(void)
{
	return 0;
}

int returns(unsigned int microseconds)
{
	usleep(microseconds);
	return 7;
}

int jumps(unsigned int microseconds)
{
	return implementation(microseconds);
}
