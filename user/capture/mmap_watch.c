#include "user/capture/mmap_watch.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <linux/perf_event.h>
#include <sys/sysmacros.h>

enum {
	PAGES_PER_CPU = 32
};

struct mmap_watch {
	int map;
	struct perf_buffer *buffer;
	mmap_handler *handle;
	void *context;
};

/* PERF_RECORD_MMAP2. The time is its last word. */
struct mmap_event {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t start, size, offset;
	uint32_t major, minor;
	uint64_t inode, generation;
	uint32_t protection, flags;
	char path[];
};

static enum bpf_perf_event_ret on_event(void *context, int cpu, struct perf_event_header *header)
{
	struct mmap_watch *watch = context;
	const struct mmap_event *event = (const void *)header;

	if (header->type == PERF_RECORD_LOST) {
		watch->handle(watch->context, NULL);
	} else if (header->type == PERF_RECORD_MMAP2) {
		struct mapped_file file = {
			.pid = (pid_t)event->pid,
			.start = event->start,
			.size = event->size,
			.offset = event->offset,
			.device = makedev(event->major, event->minor),
			.inode = event->inode,
			.path = event->path,
		};

		memcpy(&file.time_ns, (char *)header + header->size - sizeof(file.time_ns),
		       sizeof(file.time_ns));
		watch->handle(watch->context, &file);
	}
	return LIBBPF_PERF_EVENT_CONT;
}

struct mmap_watch *mmap_watch__new(mmap_handler *handle, void *context, GError **error)
{
	AUTO(mmap_watch) *watch = g_new(struct mmap_watch, 1);
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attributes),
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.sample_id_all = true,
		.mmap = true,
		.mmap2 = true,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
		.watermark = true,
		.wakeup_watermark = 1,
	};

	/* libbpf opens and reads the per-CPU buffers, if it is given a map to put them in. */
	*watch = (struct mmap_watch){
		.map = bpf_map_create(BPF_MAP_TYPE_PERF_EVENT_ARRAY, "gpbpf_mmaps", sizeof(int),
		                      sizeof(int), libbpf_num_possible_cpus(), NULL),
		.handle = handle,
		.context = context,
	};
	if (watch->map >= 0)
		watch->buffer = perf_buffer__new_raw(watch->map, PAGES_PER_CPU, &attributes,
		                                     on_event, watch, NULL);
	if (watch->buffer)
		return g_steal_pointer(&watch);
	fail_errno(error, "cannot open perf events, which may need CAP_SYS_ADMIN or "
	                  "kernel.perf_event_paranoid=2");
	return NULL;
}

void mmap_watch__free(struct mmap_watch *watch)
{
	if (!watch)
		return;
	perf_buffer__free(watch->buffer);
	close_fd(&watch->map);
	g_free(watch);
}

int mmap_watch__fd(const struct mmap_watch *watch)
{
	return perf_buffer__epoll_fd(watch->buffer);
}

void mmap_watch__consume(struct mmap_watch *watch)
{
	perf_buffer__consume(watch->buffer);
}
