/* Our BPF programs, loaded, and the questions that they answer for user space. */
#pragma once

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
	struct multi_link_support multi_links;
};

/* Loads them, follows forks from then on, and selects the processes that exist. */
struct programs *programs__load(const struct selection *selection,
                                const struct interests *interests, GError **error);
void programs__free(struct programs *programs);
DEFINE_AUTO(programs)

/* False if the process is not selected, or has ended. */
bool programs__look_up(struct programs *programs, pid_t pid, struct selected_process *process);

/* Of struct driver_mapping. `pid` 0 is every process; old kernels list them all in any case. */
GArray *programs__driver_mappings(struct programs *programs, pid_t pid);

/* The inode that probes on this file bind to, as in struct driver_mapping. 0 on failure. */
uint64_t programs__inode_of(struct programs *programs, int fd);

/* Whether a process that is not selected runs code from it. */
bool programs__has_other_user(struct programs *programs, uint64_t inode);
void programs__set_spec(struct programs *programs, uint32_t api, const struct api_spec *spec);
/* Runs an iterator that writes nothing. */
void programs__visit_tasks(struct bpf_program *iterator);
