#include "user/capture/programs.h"

#include "uprobes/syscalls.h"
#include "user/base/procfs.h"
#include "user/capture/requirements.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum {
	MAX_LISTING_BYTES = 64 << 20
};

static int print_libbpf_message(enum libbpf_print_level level, const char *format,
                                va_list arguments)
{
	return level != LIBBPF_DEBUG && g_getenv("GPBPF_DEBUG")
	               ? vfprintf(stderr, format, arguments)
	               : 0;
}

static struct bpf_link *attach_iterator(struct bpf_program *program, pid_t pid)
{
	union bpf_iter_link_info only = { .task.pid = pid };
	LIBBPF_OPTS(bpf_iter_attach_opts, options, .link_info = &only,
	            .link_info_len = sizeof(only));
	struct bpf_link *link = pid ? bpf_program__attach_iter(program, &options) : NULL;

	/* Before Linux 6.1 an iterator cannot be limited to one process. */
	return link ?: bpf_program__attach_iter(program, NULL);
}

/* What the program wrote, as an array, which is empty if it could not run. */
static GArray *iterate(struct bpf_program *program, pid_t pid, size_t element_size)
{
	struct bpf_link *link = attach_iterator(program, pid);
	AUTO_CLOSE int fd = link ? bpf_iter_create(bpf_link__fd(link)) : -1;
	size_t size = 0;
	g_autofree char *output = fd < 0 ? NULL : read_to_end(fd, MAX_LISTING_BYTES, &size);

	bpf_link__destroy(link);
	return g_array_append_vals(g_array_new(false, false, element_size), output,
	                           output ? size / element_size : 0);
}

static void select_existing(struct programs *programs, const struct selection *selection)
{
	struct gpbpf *skeleton = programs->skeleton;
	const uint8_t present = 1;
	uint64_t before;

	if (selection->kind == SELECT_TREES)
		FOR_EACH_ITEM(pid_t, pid, selection->pids)
			bpf_map_update_elem(bpf_map__fd(skeleton->maps.roots), pid, &present,
			                    BPF_ANY);
	do {
		before = skeleton->bss->adoptions;
		programs__visit_tasks(skeleton->progs.adopt_existing);
	} while (skeleton->bss->adoptions != before);
}

/* libbpf's own test for helpers cannot try the programs that may sleep. */
static bool can_read_other_tasks(void)
{
	struct btf *kernel = btf__load_vmlinux_btf();
	bool exists = kernel &&
	              btf__find_by_name_kind(kernel, "bpf_copy_from_user_task", BTF_KIND_FUNC) > 0;

	btf__free(kernel);
	return exists;
}

static void choose_programs(struct gpbpf *skeleton, const struct interests *interests)
{
	typeof(skeleton->progs) *all = &skeleton->progs;
	bool records = !interests->keeps_totals;
	struct bpf_program *program;

	bpf_object__for_each_program(program, skeleton->obj)
		bpf_program__set_autoload(program, records);

	const struct {
		struct bpf_program *program;
		bool is_wanted;
	} choices[] = {
		{ all->find_own_level, true },
		{ all->list_driver_mappings, true },
		{ all->count_site, !records },
		{ all->count_exec, !records },
		{ all->count_exit_of_task, !records },
		{ all->list_thread_times, !records },
		{ all->on_switch, interests->sched },
		{ all->on_waking, interests->sched },
		{ all->on_syscall_entry, interests->osrt },
		{ all->on_syscall_exit, interests->osrt },
		{ all->take_waiting_stacks, records && can_read_other_tasks() },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(choices); i++)
		bpf_program__set_autoload(choices[i].program, choices[i].is_wanted);
}

static void shrink_unused_maps(struct gpbpf *skeleton, bool keeps_totals)
{
	typeof(skeleton->maps) *all = &skeleton->maps;
	struct bpf_map *of_records[] = { all->records, all->stack_pieces, all->launched_kernels,
		                         all->roots, NULL };
	struct bpf_map *of_totals[] = { all->totals, all->tallies, all->allocations,
		                        all->kernel_names, NULL };

	/* libbpf rounds a ring up to a page. */
	for (struct bpf_map **map = keeps_totals ? of_records : of_totals; *map; map++)
		bpf_map__set_max_entries(*map, 1);
}

static void configure(struct programs *programs, const struct selection *selection,
                      const struct interests *interests)
{
	struct gpbpf *skeleton = programs->skeleton;
	struct stat namespace = { 0 };
	struct bpf_program *program;

	stat("/proc/self/ns/pid", &namespace);
	if (g_strcmp0(g_getenv("GPBPF_ATTACH"), "tracefs") != 0)
		programs->multi_links = multi_link__probe();
	skeleton->rodata->settings = (struct settings){
		.kind = selection->kind,
		.own_pid = getpid(),
		.pid_namespace = namespace.st_ino,
		.cgroup_id = selection->cgroup_id,
		.cgroup_hierarchy = selection->cgroup_hierarchy,
		.has_multi_links = programs->multi_links.exists,
		.min_syscall_ns = interests->min_syscall_ns,
		.traces_scheduler = interests->sched,
		.samples_all = interests->samples_all,
		.arms_every_process = interests__has_probes(interests),
		.keeps_totals = interests->keeps_totals,
	};
	for (int number = 0; number < MAX_SYSCALLS; number++)
		skeleton->rodata->syscall_subjects[number] = syscalls__subject(number);
	choose_programs(skeleton, interests);
	shrink_unused_maps(skeleton, interests->keeps_totals);
	programs->on_sites =
		interests->keeps_totals ? skeleton->progs.count_site : skeleton->progs.on_site;
	if (programs->multi_links.exists) {
		bpf_program__set_expected_attach_type(programs->on_sites, MULTI_LINK_ATTACH_TYPE);
		bpf_map__set_max_entries(skeleton->maps.site_cookies, 1);
	}
	bpf_object__for_each_program(program, skeleton->obj)
		if (bpf_program__expected_attach_type(program) != BPF_TRACE_RAW_TP)
			bpf_program__set_autoattach(program, false);
}

struct programs *programs__load(const struct selection *selection,
                                const struct interests *interests, GError **error)
{
	AUTO(programs) *programs = g_new0(struct programs, 1);
	LIBBPF_OPTS(bpf_test_run_opts, run);

	if (!requirements__check_descriptors(error))
		return NULL;
	libbpf_set_print(print_libbpf_message);
	programs->skeleton = gpbpf__open();
	if (programs->skeleton)
		configure(programs, selection, interests);
	if (!programs->skeleton || gpbpf__load(programs->skeleton) ||
	    bpf_prog_test_run_opts(bpf_program__fd(programs->skeleton->progs.find_own_level),
	                           &run) ||
	    gpbpf__attach(programs->skeleton)) {
		requirements__explain_load_failure(errno, error);
		return NULL;
	}
	if (!interests->keeps_totals)
		select_existing(programs, selection);
	return g_steal_pointer(&programs);
}

void programs__free(struct programs *programs)
{
	if (!programs)
		return;
	gpbpf__destroy(programs->skeleton);
	g_free(programs);
}

bool programs__look_up(struct programs *programs, pid_t pid, struct selected_process *process)
{
	return !bpf_map_lookup_elem(bpf_map__fd(programs->skeleton->maps.selected), &pid, process);
}

GArray *programs__driver_mappings(struct programs *programs, pid_t pid)
{
	return iterate(programs->skeleton->progs.list_driver_mappings, pid,
	               sizeof(struct driver_mapping));
}

uint64_t programs__inode_of(struct programs *programs, int fd)
{
	/* A shared mapping gets no breakpoints. */
	void *mapping = mmap(NULL, 1, PROT_READ, MAP_SHARED, fd, 0);

	if (mapping == MAP_FAILED)
		return 0;
	programs->skeleton->bss->own_mapping = (uintptr_t)mapping;

	g_autoptr(GArray) found = programs__driver_mappings(programs, getpid());

	programs->skeleton->bss->own_mapping = 0;
	munmap(mapping, 1);
	return found->len ? g_array_index(found, struct driver_mapping, 0).inode : 0;
}

bool programs__has_other_user(struct programs *programs, uint64_t inode)
{
	programs->skeleton->bss->sought_inode = inode;

	g_autoptr(GArray) mappings = programs__driver_mappings(programs, 0);

	programs->skeleton->bss->sought_inode = 0;
	FOR_EACH_ITEM(struct driver_mapping, mapping, mappings)
		if (!mapping->selected)
			return true;
	return false;
}

void programs__describe_api(struct programs *programs, const struct api *api,
                            uint32_t subject_field)
{
	const struct gpbpf *skeleton = programs->skeleton;
	struct api_spec spec = variant__spec(&api->variant);
	uint32_t id = api->id;

	spec.subject_field = subject_field;
	if (api->variant.export)
		bpf_map_update_elem(bpf_map__fd(skeleton->maps.api_specs), &id, &spec, BPF_ANY);
	if (skeleton->rodata->settings.keeps_totals)
		bpf_map_update_elem(bpf_map__fd(skeleton->maps.tally_specs), &id, &api->tally,
		                    BPF_ANY);
}

GArray *programs__list(struct bpf_program *iterator, size_t element_size)
{
	return iterate(iterator, 0, element_size);
}

void programs__visit_tasks(struct bpf_program *iterator)
{
	g_array_unref(iterate(iterator, 0, 1));
}
