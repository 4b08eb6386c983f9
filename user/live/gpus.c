#include "user/live/gpus.h"

/* Inside a container, some drivers give the host's PIDs and some the container's. */
static void find_gpus_of(const struct census *census, struct live_process *process,
                         const GArray *users)
{
	const pid_t pids[] = { (pid_t)process->totals.host_pid, (pid_t)process->identity.pid };

	g_string_truncate(process->gpus, 0);
	process->gpu_memory_bytes = NONE;
	for (size_t i = 0; i < G_N_ELEMENTS(pids) && !process->gpus->len; i++) {
		FOR_EACH_ITEM(struct gpu_user, user, users) {
			for (guint number = 0; user->pid == pids[i] && number < census->gpus->len;
			     number++)
				if (!strcmp(g_array_index(census->gpus, struct live_gpu, number)
				                    .gpu.uuid,
				            user->uuid))
					g_string_append_printf(process->gpus, "%s%u",
					                       process->gpus->len ? "," : "",
					                       number);
			if (user->pid == pids[i] && user->memory_bytes != NONE)
				process->gpu_memory_bytes =
					MAX(process->gpu_memory_bytes, 0) + user->memory_bytes;
		}
	}
}

void gpus__refresh(struct census *census)
{
	struct nvml_news news = nvml__take(census->nvml);

	g_array_set_size(census->gpus, news.gpus->len);
	FOR_EACH_ITEM(struct gpu_reading_row, reading, news.readings) {
		struct live_gpu *gpu =
			&g_array_index(census->gpus, struct live_gpu, reading->gpu - 1);

		gpu->gpu = g_array_index(news.gpus, struct gpu, reading->gpu - 1);
		memmove(gpu->history + 1, gpu->history, sizeof(gpu->history) - sizeof(*reading));
		gpu->history[0] = *reading;
		gpu->readings = MIN(gpu->readings + 1, HISTORY_LENGTH);
	}
	FOR_EACH_VALUE(struct live_process, process, census->by_id)
		find_gpus_of(census, process, news.users);
	nvml_news__clear(&news);
}
