/* Our BPF programs, loaded, and the questions that they answer for user space. */
#pragma once

#include "uprobes/apis.h"
#include "user/capture/interests.h"
#include "user/capture/multi_link.h"

#include "bpf/records.h"
#include "bpf/stack_records.h"
#include "gpbpf.skel.h"

struct selection {
	enum selection_kind kind;
	GArray *pids; /* of pid_t, for SELECT_TREES */
	uint64_t cgroup_id;
	uint32_t cgroup_hierarchy;
};

struct programs {
	struct gpbpf *skeleton;
	struct bpf_program *on_sites;
	struct multi_link_support multi_links;
};

/* Loads them, follows forks from then on, and selects the processes that exist. */
struct programs *programs__load(const struct selection *selection,
                                const struct interests *interests, GError **error);
void programs__free(struct programs *programs);
DEFINE_AUTO(programs)

/* Whether a link for one PID sees all its threads. */
static inline bool programs__can_narrow(const struct programs *programs)
{
	return !programs->multi_links.exists || programs->multi_links.follows_threads;
}

/* False if the process is not selected, or has ended. */
bool programs__look_up(struct programs *programs, pid_t pid, struct selected_process *process);

/* Of struct driver_mapping. `pid` 0 is every process; old kernels list them all in any case. */
GArray *programs__driver_mappings(struct programs *programs, pid_t pid);

/* The inode that probes on this file bind to, as in struct driver_mapping. 0 on failure. */
uint64_t programs__inode_of(struct programs *programs, int fd);

/* Whether a process that is not selected runs code from it. */
bool programs__has_other_user(struct programs *programs, uint64_t inode);
void programs__describe_api(struct programs *programs, const struct api *api,
                            uint32_t subject_field);

/* What an iterator over all tasks writes. */
GArray *programs__list(struct bpf_program *iterator, size_t element_size);
/* Runs an iterator that writes nothing. */
void programs__visit_tasks(struct bpf_program *iterator);
