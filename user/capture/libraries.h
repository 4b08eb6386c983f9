/* Puts probes on files other than libcuda: NVTX, NCCL, `--probe`, and our opt-in libraries. */
#pragma once

#include "uprobes/apis.h"
#include "user/capture/coverage.h"
#include "user/capture/inspection.h"

/* `interests` must outlive it. */
struct libraries *libraries__new(struct programs *programs, struct apis *apis,
                                 struct coverage *coverage, GArray *notes,
                                 const struct interests *interests);
/* After the coverage. */
void libraries__free(struct libraries *libraries);

/* Probes, before they are loaded, the files that `pid` is likely to load. */
bool libraries__look_ahead(struct libraries *libraries, pid_t pid, char *const *command,
                           char *const *environment, GError **error);
/* A bit for each `--probe` that is about this file. */
uint64_t libraries__probes_for(const struct libraries *libraries, int fd, const char *path);
/* Gives the time since which the file has had its probes, or 0 if it has none. */
int64_t libraries__attach(struct libraries *libraries, int fd, const char *path,
                          const struct inspection *inspection);
/* Tells of each `--probe` that found no function. */
void libraries__report(struct libraries *libraries);
