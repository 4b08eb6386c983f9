/* What libgpbpf-nvtx.so tells gpbpf of, in the order of the operations in uprobes/exports.h. */
#pragma once

enum nvtx_event {
	NVTX_MARK,
	NVTX_PUSH,
	NVTX_POP,
	NVTX_START,
	NVTX_END,
};
