#include "user/capture/sampler.h"

#include <linux/perf_event.h>
#include <sys/syscall.h>

struct sampler {
	GPtrArray *links;
};

static void destroy_link(void *link)
{
	bpf_link__destroy(link);
}

/* An event that follows a process and its children would slow each of their forks and switches. */
struct sampler *sampler__new(struct programs *programs, int hertz, enum stack_purpose purpose,
                             GError **error)
{
	AUTO(sampler) *sampler = g_new(struct sampler, 1);
	LIBBPF_OPTS(bpf_perf_event_opts, options, .bpf_cookie = purpose);
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attributes),
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = NS_PER_S / hertz,
		.disabled = true,
		.exclude_idle = true,
	};

	sampler->links = g_ptr_array_new_with_free_func(destroy_link);
	for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++) {
		AUTO_CLOSE int event = (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1,
		                                    PERF_FLAG_FD_CLOEXEC);

		if (event < 0 && errno == ENODEV)
			continue;

		struct bpf_link *link =
			event < 0 ? NULL
				  : bpf_program__attach_perf_event_opts(
					    programs->skeleton->progs.on_tick, event, &options);

		if (!link) {
			fail_errno(error, "cannot open perf events, which may need CAP_SYS_ADMIN "
			                  "or kernel.perf_event_paranoid=2");
			return NULL;
		}
		steal_fd(&event);
		g_ptr_array_add(sampler->links, link);
	}
	return g_steal_pointer(&sampler);
}

void sampler__free(struct sampler *sampler)
{
	if (!sampler)
		return;
	g_ptr_array_unref(sampler->links);
	g_free(sampler);
}
