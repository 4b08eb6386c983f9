/*
 * Which processes trap on the hot sites. At first all do, and BPF picks out the selected ones. Once
 * a neighbour uses the driver too, each selected CUDA process gets links of its own.
 */
#pragma once

#include "user/capture/drivers.h"

struct coverage;

struct coverage *coverage__new(struct programs *programs, GArray *notes);

/* Detaches. */
void coverage__free(struct coverage *coverage);

struct prober coverage__prober(struct coverage *coverage);

/* The sets must outlive the coverage. `shared` may be NULL. */
bool coverage__add_sets(struct coverage *coverage, struct probe_set *shared, struct probe_set *hot,
                        GError **error);

/* For one process, whatever the others get. */
void coverage__add_private_set(struct coverage *coverage, pid_t pid, struct probe_set *set);

/* For a process that is expected to use CUDA, and need not wait for its first hit to be armed. */
void coverage__want(struct coverage *coverage, pid_t pid, bool leader_exited);

void coverage__note_neighbour(struct coverage *coverage);
void coverage__on_alert(struct coverage *coverage, const struct alert *alert);

/* Closes the links that have been replaced. Call it after each round of alerts. */
void coverage__tidy(struct coverage *coverage);

/* For when alerts were lost: no process can then be relied on to ask for its links. */
void coverage__stay_wide(struct coverage *coverage, int64_t since_ns);

/* Whether a process that has not hit a probe could make hot calls unseen. */
bool coverage__is_narrow(const struct coverage *coverage);
