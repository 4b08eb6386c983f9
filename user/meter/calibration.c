#include "user/meter/calibration.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <link.h>
#include <math.h>

enum {
	BATCHES = 15,
	CALLS_PER_BATCH = 200,
	FURTHER_LINKS = 8,
};

/* The kernel emulates a jump, and steps a return or an addition. */
#ifdef __aarch64__
asm(".text\n.p2align 2\nemulated_site: b 1f\n1: ret\nstepped_site: add x0, x0, 0\nret");
#else
asm(".text\nemulated_site: jmp 1f\n1: ret\nstepped_site: ret");
#endif
__attribute__((visibility("hidden"))) void emulated_site(uint64_t handle),
	stepped_site(uint64_t handle);

static int find_offset(struct dl_phdr_info *program, size_t size, void *address)
{
	uint64_t *place = address;

	for (int i = 0; i < program->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &program->dlpi_phdr[i];
		uint64_t within = *place - program->dlpi_addr - segment->p_vaddr;

		if (segment->p_type == PT_LOAD && within < segment->p_filesz) {
			*place = segment->p_offset + within;
			return true;
		}
	}
	return false;
}

static void add_site(struct probe_set *set, void (*site)(uint64_t), const struct api *api)
{
	uint64_t offset = (uintptr_t)site;

	dl_iterate_phdr(find_offset, &offset);
	probe_set__add(set, offset,
	               (union site_cookie){ .api = api->id,
	                                    .role = SITE_ENTRY_ONLY,
	                                    .generation = LINK_STEADY });
}

static double time_traps(void (*site)(uint64_t))
{
	int64_t times[BATCHES];

	for (int batch = 0; batch < BATCHES; batch++) {
		int64_t start_ns = now_ns();

		for (int call = 0; call < CALLS_PER_BATCH; call++)
			site(1);
		times[batch] = now_ns() - start_ns;
	}
	qsort(times, BATCHES, sizeof(*times), compare_numbers);

	int64_t median_ns = times[BATCHES / 2];

	return (double)median_ns / CALLS_PER_BATCH;
}

/* Attaching two sites is as much work as attaching and detaching one, and bounds the stall for it.
 */
static bool time_attaching(struct probe_set *set, GArray *links, double *cycle_ns, GError **error)
{
	int64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	bool attached = probe_set__attach(set, getpid(), LINK_STEADY, links, error);

	*cycle_ns = (double)(clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
	return attached;
}

bool calibration__measure(struct programs *programs, struct apis *apis, struct closer *closer,
                          struct costs *costs, GError **error)
{
	AUTO_CLOSE int self = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	const struct api *api = apis__intern(apis, "cuLaunchKernel");
	struct probe_set *set = probe_set__new(programs, self);
	g_autoptr(GArray) links = ARRAY_OF(int);

	programs__describe_api(programs, api, 0);
	add_site(set, emulated_site, api);
	add_site(set, stepped_site, api);

	bool attached = time_attaching(set, links, &costs->cycle_ns, error);

	costs->trap_ns = time_traps(emulated_site);
	costs->stepped_trap_ns = time_traps(stepped_site);
	/* Links for some other process, as private ones are. */
	for (int i = 0; attached && programs->multi_links.exists && i < FURTHER_LINKS; i++)
		probe_set__attach(set, getppid() ?: 1, LINK_PRIVATE, links, NULL);
	costs->link_ns = fmax(0, time_traps(emulated_site) - costs->trap_ns) / FURTHER_LINKS;
	FOR_EACH_ITEM(int, link, links)
		closer__close(closer, *link);
	closer__defer(closer, set, (GDestroyNotify)probe_set__free);
	bpf_map_delete_elem(bpf_map__fd(programs->skeleton->maps.totals), &(pid_t){ getpid() });
	return attached;
}
