/* The functions that we probe outside libcuda. In an NCCL call, `u` is the type of the data. */
#include "uprobes/exports.h"

#include <glib.h>

/* clang-format off */
static const struct export table[] = {
	{ "nvtxMarkA",              OP_NVTX_MARK,  "b",  0, LAYOUT_NAME },
	{ "nvtxMarkW",              OP_NVTX_MARK,  "b",  0, LAYOUT_WIDE_NAME },
	{ "nvtxMarkEx",             OP_NVTX_MARK,  "b",  0, LAYOUT_NVTX_ATTRIBUTES },
	{ "nvtxDomainMarkEx",       OP_NVTX_MARK,  "ob", 0, LAYOUT_NVTX_ATTRIBUTES },
	{ "nvtxRangePushA",         OP_NVTX_PUSH,  "b",  0, LAYOUT_NAME },
	{ "nvtxRangePushW",         OP_NVTX_PUSH,  "b",  0, LAYOUT_WIDE_NAME },
	{ "nvtxRangePushEx",        OP_NVTX_PUSH,  "b",  0, LAYOUT_NVTX_ATTRIBUTES },
	{ "nvtxDomainRangePushEx",  OP_NVTX_PUSH,  "ob", 0, LAYOUT_NVTX_ATTRIBUTES },
	{ "nvtxRangePop",           OP_NVTX_POP,   "" },
	{ "nvtxDomainRangePop",     OP_NVTX_POP,   "o" },
	{ "nvtxRangeStartA",        OP_NVTX_START, "b",  0, LAYOUT_NAME },
	{ "nvtxRangeStartW",        OP_NVTX_START, "b",  0, LAYOUT_WIDE_NAME },
	{ "nvtxRangeStartEx",       OP_NVTX_START, "b",  0, LAYOUT_NVTX_ATTRIBUTES },
	{ "nvtxDomainRangeStartEx", OP_NVTX_START, "ob", 0, LAYOUT_NVTX_ATTRIBUTES },
	{ "nvtxRangeEnd",           OP_NVTX_END,   "" },
	{ "nvtxDomainRangeEnd",     OP_NVTX_END,   "o" },

	/* ncclBcast only calls ncclBroadcast. */
	{ "ncclAllGather",           OP_NCCL, "..nuh" },
	{ "ncclAllGatherConfig",     OP_NCCL, "..nuh" },
	{ "ncclAllReduce",           OP_NCCL, "..nu.h" },
	{ "ncclAllReduceConfig",     OP_NCCL, "..nu.h" },
	{ "ncclAlltoAll",            OP_NCCL, "..nuh" },
	{ "ncclAlltoAllConfig",      OP_NCCL, "..nuh" },
	{ "ncclBroadcast",           OP_NCCL, "..nu.h" },
	{ "ncclBroadcastConfig",     OP_NCCL, "..nu.h" },
	{ "ncclGather",              OP_NCCL, "..nu.h" },
	{ "ncclGatherConfig",        OP_NCCL, "..nu.h" },
	{ "ncclReduce",              OP_NCCL, "..nu..h" },
	{ "ncclReduceConfig",        OP_NCCL, "..nu..h" },
	{ "ncclReduceScatter",       OP_NCCL, "..nu.h" },
	{ "ncclReduceScatterConfig", OP_NCCL, "..nu.h" },
	{ "ncclScatter",             OP_NCCL, "..nu.h" },
	{ "ncclScatterConfig",       OP_NCCL, "..nu.h" },
	{ "ncclSend",                OP_NCCL, ".nu.h" },
	{ "ncclRecv",                OP_NCCL, ".nu.h" },

	/* The probe points of user/inject/. */
	{ "gpbpf_nvtx_event_v1", OP_NVTX_SHIM, "bchon", 0, LAYOUT_BYTES },
	{ "gpbpf_gpu_notes_v1",  OP_GPU_NOTES, "bch",   0, LAYOUT_BYTES },
};
/* clang-format on */

const struct export probed_by_name = { "--probe", OP_PROBE, "" };

const struct export *exports__of_libraries(const char *symbol)
{
	if (strncmp(symbol, "nvtx", 4) != 0 && strncmp(symbol, "nccl", 4) != 0 &&
	    strncmp(symbol, "gpbpf", 5) != 0)
		return NULL;
	for (size_t i = 0; i < G_N_ELEMENTS(table); i++)
		if (!strcmp(table[i].name, symbol))
			return &table[i];
	return NULL;
}
