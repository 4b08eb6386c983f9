/* Where a process might load a library from, so that probes can be there first. */
#pragma once

#include "user/base/base.h"

#define DRIVER_FILE "libcuda.so.1"

/* Paths within the process's root, which need not exist. */
GPtrArray *library_search__for_process(pid_t pid, const char *file);
/* The same for a command that `pid` is about to execute. */
GPtrArray *library_search__for_command(pid_t pid, const char *file, char *const *arguments,
                                       char *const *environment);
/* The file that `pid` would execute for this name. */
char *library_search__program(pid_t pid, const char *name, char *const *environment);

/* Whether the path is of some version of this library. */
bool library_search__is_named(const char *path, const char *file);
