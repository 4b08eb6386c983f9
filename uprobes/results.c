#include "uprobes/results.h"

#include <glib.h>

static const struct result results[] = {
	{ 1, "CUDA_ERROR_INVALID_VALUE", "an argument is out of range" },
	{ 2, "CUDA_ERROR_OUT_OF_MEMORY", "not enough free memory" },
	{ 3, "CUDA_ERROR_NOT_INITIALIZED",
	  "cuInit has not succeeded in this process, or it was forked after using CUDA" },
	{ 4, "CUDA_ERROR_DEINITIALIZED", "the driver has shut down" },
	{ 5, "CUDA_ERROR_PROFILER_DISABLED", "another tool holds the profiler" },
	{ 6, "CUDA_ERROR_PROFILER_NOT_INITIALIZED", "the profiler is not set up" },
	{ 7, "CUDA_ERROR_PROFILER_ALREADY_STARTED", "the profiler is already on" },
	{ 8, "CUDA_ERROR_PROFILER_ALREADY_STOPPED", "the profiler is already off" },
	{ 34, "CUDA_ERROR_STUB_LIBRARY",
	  "the toolkit's stub libcuda was loaded in place of the driver" },
	{ 36, "CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER", "the driver is too old for this call" },
	{ 46, "CUDA_ERROR_DEVICE_UNAVAILABLE", "the GPU's compute mode keeps this process out" },
	{ 47, "CUDA_ERROR_MULTICAST_RESOURCE_FULL", "multicast resources have run out" },
	{ 100, "CUDA_ERROR_NO_DEVICE", "no CUDA device was found" },
	{ 101, "CUDA_ERROR_INVALID_DEVICE", "no GPU has that ordinal" },
	{ 102, "CUDA_ERROR_DEVICE_NOT_LICENSED", "the virtual GPU has no licence" },
	{ 200, "CUDA_ERROR_INVALID_IMAGE", "the module's code is not valid" },
	{ 201, "CUDA_ERROR_INVALID_CONTEXT", "the thread has no valid context" },
	{ 202, "CUDA_ERROR_CONTEXT_ALREADY_CURRENT", "the context was already current" },
	{ 205, "CUDA_ERROR_MAP_FAILED", "a mapping failed" },
	{ 206, "CUDA_ERROR_UNMAP_FAILED", "an unmapping failed" },
	{ 207, "CUDA_ERROR_ARRAY_IS_MAPPED", "the array is still mapped" },
	{ 208, "CUDA_ERROR_ALREADY_MAPPED", "the resource is already mapped" },
	{ 209, "CUDA_ERROR_NO_BINARY_FOR_GPU",
	  "the program has no code for this GPU's architecture" },
	{ 210, "CUDA_ERROR_ALREADY_ACQUIRED", "the resource is already taken" },
	{ 211, "CUDA_ERROR_NOT_MAPPED", "the resource is not mapped" },
	{ 212, "CUDA_ERROR_NOT_MAPPED_AS_ARRAY", "the resource is not mapped as an array" },
	{ 213, "CUDA_ERROR_NOT_MAPPED_AS_POINTER", "the resource is not mapped as a pointer" },
	{ 214, "CUDA_ERROR_ECC_UNCORRECTABLE",
	  "GPU memory had an error that ECC could not repair" },
	{ 215, "CUDA_ERROR_UNSUPPORTED_LIMIT", "this GPU has no such limit" },
	{ 216, "CUDA_ERROR_CONTEXT_ALREADY_IN_USE", "another thread holds the context" },
	{ 217, "CUDA_ERROR_PEER_ACCESS_UNSUPPORTED",
	  "these GPUs cannot reach each other's memory" },
	{ 218, "CUDA_ERROR_INVALID_PTX", "the PTX did not compile" },
	{ 219, "CUDA_ERROR_INVALID_GRAPHICS_CONTEXT", "the graphics context is not valid" },
	{ 220, "CUDA_ERROR_NVLINK_UNCORRECTABLE", "NVLink had an error that it could not repair" },
	{ 221, "CUDA_ERROR_JIT_COMPILER_NOT_FOUND", "the PTX compiler library is missing" },
	{ 222, "CUDA_ERROR_UNSUPPORTED_PTX_VERSION", "the PTX is newer than the driver" },
	{ 223, "CUDA_ERROR_JIT_COMPILATION_DISABLED", "compiling PTX is switched off" },
	{ 224, "CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY", "this GPU has no such execution affinity" },
	{ 225, "CUDA_ERROR_UNSUPPORTED_DEVSIDE_SYNC",
	  "the code synchronises on the device, which this GPU cannot" },
	{ 226, "CUDA_ERROR_CONTAINED", "the GPU contained a fault; the process must restart" },
	{ 227, "CUDA_ERROR_INSUFFICIENT_LOADER_VERSION", "the loader is too old" },
	{ 300, "CUDA_ERROR_INVALID_SOURCE", "the kernel source is not valid" },
	{ 301, "CUDA_ERROR_FILE_NOT_FOUND", "the file does not exist" },
	{ 302, "CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND", "a symbol could not be resolved" },
	{ 303, "CUDA_ERROR_SHARED_OBJECT_INIT_FAILED", "a shared object failed to start" },
	{ 304, "CUDA_ERROR_OPERATING_SYSTEM", "a system call failed" },
	{ 400, "CUDA_ERROR_INVALID_HANDLE", "a stream, event or other handle is not valid" },
	{ 401, "CUDA_ERROR_ILLEGAL_STATE", "the resource is in the wrong state for this call" },
	{ 402, "CUDA_ERROR_LOSSY_QUERY", "the answer would leave something out" },
	{ 500, "CUDA_ERROR_NOT_FOUND", "there is no such symbol" },
	{ 600, "CUDA_ERROR_NOT_READY", "earlier work has not finished" },
	{ 700, "CUDA_ERROR_ILLEGAL_ADDRESS",
	  "a kernel used a bad address; the process must restart" },
	{ 701, "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES",
	  "the launch needs too many registers or threads" },
	{ 702, "CUDA_ERROR_LAUNCH_TIMEOUT",
	  "a kernel ran past the watchdog's limit; the process must restart" },
	{ 703, "CUDA_ERROR_LAUNCH_INCOMPATIBLE_TEXTURING", "the launch mixes texturing modes" },
	{ 704, "CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED", "peer access was already on" },
	{ 705, "CUDA_ERROR_PEER_ACCESS_NOT_ENABLED", "peer access was not on" },
	{ 708, "CUDA_ERROR_PRIMARY_CONTEXT_ACTIVE", "the primary context is already running" },
	{ 709, "CUDA_ERROR_CONTEXT_IS_DESTROYED", "the context is gone, or not yet set up" },
	{ 710, "CUDA_ERROR_ASSERT", "an assertion failed in a kernel; the process must restart" },
	{ 711, "CUDA_ERROR_TOO_MANY_PEERS", "no room for another peer" },
	{ 712, "CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED", "that host memory is already pinned" },
	{ 713, "CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED", "that host memory is not pinned" },
	{ 714, "CUDA_ERROR_HARDWARE_STACK_ERROR",
	  "a kernel overran or damaged its stack; the process must restart" },
	{ 715, "CUDA_ERROR_ILLEGAL_INSTRUCTION",
	  "a kernel ran a bad instruction; the process must restart" },
	{ 716, "CUDA_ERROR_MISALIGNED_ADDRESS",
	  "a kernel used a misaligned address; the process must restart" },
	{ 717, "CUDA_ERROR_INVALID_ADDRESS_SPACE",
	  "a kernel used the wrong address space; the process must restart" },
	{ 718, "CUDA_ERROR_INVALID_PC",
	  "a kernel jumped out of its code; the process must restart" },
	{ 719, "CUDA_ERROR_LAUNCH_FAILED", "a kernel faulted; the process must restart" },
	{ 720, "CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE",
	  "the grid has more blocks than can run at once" },
	{ 721, "CUDA_ERROR_TENSOR_MEMORY_LEAK",
	  "a kernel left tensor memory allocated; the process must restart" },
	{ 800, "CUDA_ERROR_NOT_PERMITTED", "the call is not allowed here" },
	{ 801, "CUDA_ERROR_NOT_SUPPORTED", "this GPU or system cannot do that" },
	{ 802, "CUDA_ERROR_SYSTEM_NOT_READY",
	  "a driver service, such as the fabric manager, is not up" },
	{ 803, "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH",
	  "libcuda and the kernel module differ in version" },
	{ 804, "CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE",
	  "this GPU cannot use the forward-compatible driver" },
	{ 805, "CUDA_ERROR_MPS_CONNECTION_FAILED", "the MPS server could not be reached" },
	{ 806, "CUDA_ERROR_MPS_RPC_FAILURE", "a request to the MPS server failed" },
	{ 807, "CUDA_ERROR_MPS_SERVER_NOT_READY", "the MPS server is not taking clients" },
	{ 808, "CUDA_ERROR_MPS_MAX_CLIENTS_REACHED",
	  "the MPS server has no room for another client" },
	{ 809, "CUDA_ERROR_MPS_MAX_CONNECTIONS_REACHED",
	  "the MPS server has no room for another connection" },
	{ 810, "CUDA_ERROR_MPS_CLIENT_TERMINATED",
	  "the MPS server ended this client; the process must restart" },
	{ 811, "CUDA_ERROR_CDP_NOT_SUPPORTED", "dynamic parallelism is not available here" },
	{ 812, "CUDA_ERROR_CDP_VERSION_MISMATCH",
	  "the module mixes versions of dynamic parallelism" },
	{ 900, "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED",
	  "the call is not allowed during a capture" },
	{ 901, "CUDA_ERROR_STREAM_CAPTURE_INVALIDATED", "an earlier error spoiled the capture" },
	{ 902, "CUDA_ERROR_STREAM_CAPTURE_MERGE", "the call would join two captures" },
	{ 903, "CUDA_ERROR_STREAM_CAPTURE_UNMATCHED", "the capture began on another stream" },
	{ 904, "CUDA_ERROR_STREAM_CAPTURE_UNJOINED",
	  "a stream that forked from the capture never joined it again" },
	{ 905, "CUDA_ERROR_STREAM_CAPTURE_ISOLATION",
	  "a dependency would cross the edge of a capture" },
	{ 906, "CUDA_ERROR_STREAM_CAPTURE_IMPLICIT",
	  "the legacy stream would depend on a capture" },
	{ 907, "CUDA_ERROR_CAPTURED_EVENT", "the event was last recorded in a capture" },
	{ 908, "CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD", "the capture began on another thread" },
	{ 909, "CUDA_ERROR_TIMEOUT", "the wait ran out of time" },
	{ 910, "CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE",
	  "the graph changed too much to be updated in place" },
	{ 911, "CUDA_ERROR_EXTERNAL_DEVICE",
	  "a device outside CUDA failed; the process must restart" },
	{ 912, "CUDA_ERROR_INVALID_CLUSTER_SIZE", "the cluster size is not valid" },
	{ 913, "CUDA_ERROR_FUNCTION_NOT_LOADED", "the function is not loaded" },
	{ 914, "CUDA_ERROR_INVALID_RESOURCE_TYPE", "a resource is of the wrong type" },
	{ 915, "CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION", "the resources do not suit the call" },
	{ 916, "CUDA_ERROR_KEY_ROTATION", "rotating the encryption keys failed" },
	{ 917, "CUDA_ERROR_STREAM_DETACHED", "the stream is detached" },
	{ 918, "CUDA_ERROR_GRAPH_RECAPTURE_FAILURE", "capturing the graph again failed" },
	{ 919, "CUDA_ERROR_FABRIC_NOT_READY", "the GPU fabric is not ready" },
	{ 999, "CUDA_ERROR_UNKNOWN", "the driver failed and gave no reason" },
};

/* Failures with which libraries ask a question or tidy up, by the start of the export's name. */
static const struct {
	const char *prefix;
	int code;
} routine_failures[] = {
	{ "cu", 4 }, /* destructors that run after the driver's own */
	{ "cuCtxDisablePeerAccess", 705 },
	{ "cuCtxEnablePeerAccess", 704 },
	{ "cuCtxGet", 3 },
	{ "cuCtxGet", 201 },
	{ "cuDeviceGetAttribute", 1 },
	{ "cuDevicePrimaryCtxSetFlags", 708 },
	{ "cuEventElapsedTime", 600 },
	{ "cuGetExportTable", 1 },
	{ "cuGetProcAddress", 500 },
	{ "cuGraphExecUpdate", 910 },
	{ "cuLibraryGet", 500 },
	{ "cuMemGetAddressRange", 500 },
	{ "cuMemHostGetDevicePointer", 1 },
	{ "cuMemHostGetFlags", 1 },
	{ "cuModuleGet", 500 },
	{ "cuPointerGetAttribute", 1 },
};

const struct result *results__look_up(int code)
{
	for (size_t i = 0; i < G_N_ELEMENTS(results); i++)
		if (results[i].code == code)
			return &results[i];
	return NULL;
}

bool results__is_routine(const char *symbol, int code)
{
	for (size_t i = 0; i < G_N_ELEMENTS(routine_failures); i++)
		if (routine_failures[i].code == code &&
		    g_str_has_prefix(symbol, routine_failures[i].prefix))
			return true;
	return false;
}

bool results__is_fatal(int code)
{
	static const int codes[] = { 214, 220, 226, 700, 702, 710, 714, 715,
		                     716, 717, 718, 719, 721, 810, 911, 999 };

	for (size_t i = 0; i < G_N_ELEMENTS(codes); i++)
		if (codes[i] == code)
			return true;
	return false;
}
