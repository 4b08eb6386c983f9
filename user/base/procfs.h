/* Reading /proc. A process can go at any moment, so each function can come back empty. */
#pragma once

#include "user/base/base.h"

/* The first few megabytes of /proc/PID/NAME, with a NUL after them. */
char *procfs__read(pid_t pid, const char *name, size_t *size);

/* A file of NUL-separated strings, such as `cmdline` or `environ`. */
GStrv procfs__strings(pid_t pid, const char *name);

/* The value on a line of /proc/PID/status. */
char *procfs__status(pid_t pid, const char *field);
int64_t procfs__status_number(pid_t pid, const char *field);

/* Through which to read what is the whole process's: the leader, unless it has exited. */
pid_t procfs__living_thread(pid_t pid);
char *procfs__link(pid_t pid, const char *name);
int procfs__open(pid_t pid, const char *name, int flags);

/* Opens a regular file for reading as the process would see it, and never outside its root. */
int procfs__open_in_root(pid_t pid, const char *path);
int open_in_root(int root, const char *path);

/* Opens the regular file that is mapped there, even if it has been deleted, and gives its path. */
int procfs__open_mapping(pid_t pid, uint64_t start, uint64_t end, char **path);

/* As much as can be read from the start, or -1. It never touches a device's memory. */
ssize_t procfs__read_memory(pid_t pid, uint64_t address, void *buffer, size_t size);

/* At most `limit` bytes, with a NUL after them. */
char *read_to_end(int fd, size_t limit, size_t *size);
