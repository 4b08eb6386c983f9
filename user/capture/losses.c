#include "user/capture/losses.h"

#define FELL_BEHIND ": the recorder fell behind"

void losses__report(struct losses *reported, const struct programs *programs, struct model *model)
{
	const struct gpbpf__bss *counts = programs->skeleton->bss;
	const struct {
		uint64_t total;
		const char *code, *message;
	} losses[KINDS_OF_LOSS] = {
		{ counts->lost_results, "lost_results",
		  "calls failed but are recorded as successes" FELL_BEHIND },
		{ counts->lost_process_records, "lost_records",
		  "forks, execs or exits are missing" FELL_BEHIND },
		{ counts->lost_library_calls, "lost_ranges",
		  "NVTX, NCCL or --probe events, or batches of GPU times, are "
		  "missing" FELL_BEHIND },
		{ counts->lost_syscalls, "lost_syscalls", "system calls are missing" FELL_BEHIND },
		{ counts->lost_turns, "lost_states",
		  "turns on the CPU are missing from the thread states" FELL_BEHIND },
		{ counts->lost_stacks, "lost_stacks", "stacks or samples are missing" FELL_BEHIND },
		{ counts->refused_processes, "too_many_processes",
		  "times a process was not traced: the limit is 65,536 at once" },
	};
	int64_t since_ns = reported->until_ns ?: model__start_ns(model);

	reported->until_ns = now_ns();
	for (size_t i = 0; i < KINDS_OF_LOSS; i++) {
		int64_t count = (int64_t)(losses[i].total - reported->totals[i]);

		if (count)
			model__diagnose(model,
			                (struct diagnosis){ SEVERITY_WARNING, losses[i].code, 0,
			                                    count, since_ns, reported->until_ns },
			                "%" PRId64 " %s", count, losses[i].message);
		reported->totals[i] = losses[i].total;
	}
}
