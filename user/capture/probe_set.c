#include "user/capture/probe_set.h"

#include "user/capture/shield.h"
#include "user/capture/tracefs.h"
#include "user/symbols/elf_file.h"

#include <bpf/bpf.h>
#include <fcntl.h>

struct probe_set {
	struct programs *programs;
	char *path;
	GArray *offsets;
	GArray *cookies;
	struct tracefs_event *event;
};

struct probe_set *probe_set__new(struct programs *programs, int file)
{
	struct probe_set *set = g_new(struct probe_set, 1);

	*set = (struct probe_set){
		.programs = programs,
		.path = g_strdup_printf("/proc/self/fd/%d", file),
		.offsets = ARRAY_OF(uint64_t),
		.cookies = ARRAY_OF(union site_cookie),
	};
	return set;
}

void probe_set__free(struct probe_set *set)
{
	if (!set)
		return;
	tracefs_event__free(set->event);
	g_array_unref(set->offsets);
	g_array_unref(set->cookies);
	g_free(set->path);
	g_free(set);
}

void probe_set__add(struct probe_set *set, uint64_t offset, union site_cookie cookie)
{
	g_array_append_val(set->offsets, offset);
	g_array_append_val(set->cookies, cookie);
}

static int program_of(const struct probe_set *set)
{
	return bpf_program__fd(set->programs->on_sites);
}

static int open_multi_link(struct probe_set *set, pid_t pid, uint32_t generation)
{
	FOR_EACH_ITEM(union site_cookie, cookie, set->cookies)
		cookie->generation = generation;
	return multi_link__create(program_of(set), set->path, (void *)set->offsets->data,
	                          (void *)set->cookies->data, set->offsets->len, pid);
}

static bool define_event(struct probe_set *set, GError **error)
{
	int cookies = bpf_map__fd(set->programs->skeleton->maps.site_cookies);
	struct site_key key = { .set = (uint64_t)g_random_int() << 32 | g_random_int() };

	for (guint i = 0; i < set->offsets->len; i++) {
		key.offset = g_array_index(set->offsets, uint64_t, i);
		if (bpf_map_update_elem(cookies, &key, &g_array_index(set->cookies, uint64_t, i),
		                        BPF_ANY))
			return fail_errno(error, "cannot describe a uprobe to the kernel");
	}
	set->event = tracefs_event__new(program_of(set), set->path, (void *)set->offsets->data,
	                                set->offsets->len, key.set, error);
	return set->event;
}

bool probe_set__attach(struct probe_set *set, pid_t pid, uint32_t generation, GArray *links,
                       GError **error)
{
	if (!set->offsets->len)
		return true;
	if (!set->programs->multi_links.exists && !set->event && !define_event(set, error))
		return false;

	int link = set->event ? tracefs_event__link(set->event, pid)
	                      : open_multi_link(set, pid, generation);

	if (link < 0)
		return fail_errno(error, "cannot attach uprobes");
	g_array_append_val(links, link);
	return true;
}

bool probe_set__try(struct programs *programs, GError **error)
{
	AUTO_CLOSE int self = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	AUTO(elf_file) *file = elf_file__new(self);
	g_autoptr(GArray) links = ARRAY_OF(int);
	struct probe_set *set = probe_set__new(programs, self);

	probe_set__add(set, file ? elf_file__entry_offset(file) : 0, (union site_cookie){ 0 });

	bool attached = probe_set__attach(set, getpid(), 0, links, error);

	FOR_EACH_ITEM(int, link, links)
		shielded_close(link);
	probe_set__free(set);
	return attached;
}
