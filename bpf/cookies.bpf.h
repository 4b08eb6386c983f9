/* Which site a program is on, and what is known of its export. */
#pragma once

#include "bpf/selection.bpf.h"

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_DRIVERS *SITE_MAX_APIS);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, struct site_key);
	__type(value, __u64);
} site_cookies SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, SITE_MAX_APIS);
	__type(key, __u32);
	__type(value, struct api_spec);
} api_specs SEC(".maps");

INLINE const struct api_spec *spec_of(__u32 api)
{
	return bpf_map_lookup_elem(&api_specs, &api);
}

INLINE bool identify_site(void *context, struct task_struct *task, union site_cookie *site)
{
	site->bits = bpf_get_attach_cookie(context);
	if (settings.has_multi_links)
		return true;

	struct uprobe_dispatch_data *dispatch = (void *)BPF_CORE_READ(task, utask, vaddr);
	struct site_key key = { site->bits, BPF_CORE_READ(dispatch, tu, offset) };
	const __u64 *cookie = bpf_map_lookup_elem(&site_cookies, &key);

	if (cookie)
		site->bits = *cookie;
	return cookie;
}

INLINE void pick_slots(__u64 slots[SLOT_TOTAL], const struct api_spec *spec,
                       const __u64 arguments[SITE_MAX_ARGUMENTS])
{
#pragma unroll
	for (int slot = 0; slot < SLOT_TOTAL; slot++) {
		__u64 index = (__u64)spec->position[slot] - 1;

		PIN(index);
		if (index < SITE_MAX_ARGUMENTS)
			slots[slot] = arguments[index];
	}
}
