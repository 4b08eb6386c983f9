/* Names a cgroup in the terms that the BPF programs use. */
#pragma once

#include "user/capture/programs.h"

/* A folder in a cgroup file system of either version, or a path as in /proc/PID/cgroup. */
bool cgroup__select(const char *path, struct selection *selection, GError **error);
