/* Sites outside libcuda: NVTX, NCCL, `--probe`, and our own opt-in libraries. Each hit is a record.
 */
#pragma once

#include "bpf/threads.bpf.h"

enum {
	NVTX_MESSAGE_OFFSET = 32,
	NVTX_ASCII = 1,
	NVTX_WIDE = 2,
	WIDE_TEXT_BYTES = 4096,
};

__u64 lost_library_calls;

/* Follows nvtxEventAttributes_t to its message. A registered one only its tool can read. */
INLINE __u16 follow_nvtx_attributes(struct call_record *call)
{
	struct {
		__u32 type;
		__u64 pointer;
	} message;

	bpf_probe_read_user(&message, sizeof(message),
	                    (void *)call->slots[SLOT_BLOB] + NVTX_MESSAGE_OFFSET);
	call->slots[SLOT_BLOB] =
		message.type == NVTX_ASCII || message.type == NVTX_WIDE ? message.pointer : 0;
	return message.type == NVTX_WIDE ? API_BLOB_IS_WIDE : API_BLOB_IS_TEXT;
}

/* No helper finds the end of a wide string, so take what can be read. */
INLINE __u64 size_of_wide_text(__u64 address)
{
	char last;

	return bpf_probe_read_user(&last, 1, (void *)address + WIDE_TEXT_BYTES - 1)
	               ? WIDE_TEXT_BYTES - address % WIDE_TEXT_BYTES
	               : WIDE_TEXT_BYTES;
}

/* Completes and sends a call whose arguments have been read. */
INLINE void send_library_call(struct thread *thread, struct call_record *call,
                              const struct api_spec *spec, __u64 stack_pointer)
{
	struct api_spec blob = *spec;
	bool sent = false;

	call->header.type = RECORD_LIBRARY_CALL;
	if (thread->lost_library_call)
		call->header.flags |= CALL_FOLLOWS_LOSS;
	if (spec->traits & API_BLOB_IS_ATTRIBUTES)
		blob.traits = follow_nvtx_attributes(call);
	if (blob.traits & API_BLOB_IS_WIDE) {
		blob.blob_size = size_of_wide_text(call->slots[SLOT_BLOB]);
		call->header.flags |= CALL_TEXT_IS_WIDE;
	}
	call->slots[SLOT_STACK_POINTER] = stack_pointer;

	if (spec->subject_field &&
	    !bpf_probe_read_user(&call->slots[SLOT_OTHER], sizeof(__u32),
	                         (void *)call->slots[SLOT_SUBJECT] + spec->subject_field))
		call->header.flags |= CALL_HAS_OUTPUTS;
	if (!ring_is_flooded())
		sent = spec->position[SLOT_BLOB] ? send_call_and_blob(call, &blob)
		                                 : send(call, sizeof(*call));
	thread->lost_library_call = !sent;
	if (!sent)
		count(&lost_library_calls);
}
