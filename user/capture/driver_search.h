/* Where a process might load libcuda from, so that probes can be there first. */
#pragma once

#include "user/base/base.h"

#define DRIVER_PREFIX "libcuda.so"

/* Paths within the process's root, which need not exist. */
GPtrArray *driver_search__for_process(pid_t pid);

/* The same for a command that `pid` is about to execute. */
GPtrArray *driver_search__for_command(pid_t pid, char *const *arguments, char *const *environment);

bool driver_search__is_driver_path(const char *path);
