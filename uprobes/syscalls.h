/* Linux's system calls: their names, and what those that block wait for. */
#pragma once

#include "bpf/records.h"

/* NULL if this build has not heard of it. */
const char *syscalls__name(unsigned int number);
/* The name that people know it by: `poll` for ppoll. */
const char *syscalls__common_name(unsigned int number);
enum syscall_subject syscalls__subject(unsigned int number);
