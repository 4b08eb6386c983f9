/* Many uprobes in one BPF link, from Linux 6.6. libbpf has a call for it only from 1.3. */
#pragma once

#include "user/base/base.h"

#define MULTI_LINK_ATTACH_TYPE 48

/* A descriptor, or -1 and errno. `pid` 0 is every process. */
int multi_link__create(int program, const char *path, const uint64_t *offsets,
                       const uint64_t *cookies, uint32_t count, pid_t pid);

int multi_link__load_empty_program(void);

struct multi_link_support {
	bool exists;
	bool follows_threads; /* until 6.9 a link for one PID saw only one thread */
};

struct multi_link_support multi_link__probe(void);
