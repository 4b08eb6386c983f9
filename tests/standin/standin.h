/* What the parts of the stand-in driver share, and what it offers the stand-in CUPTI. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define PUBLIC __attribute__((visibility("default")))

struct standin_work {
	enum {
		WORK_KERNEL,
		WORK_GRAPH,
		WORK_COPY,
		WORK_MEMSET,
		WORK_SYNC
	} kind;
	const char *name;
	uint64_t bytes;
	uint64_t start_ns, end_ns;
	const void *handle;
};

extern PUBLIC void (*standin_observer)(const struct standin_work *work);

/* 0, or the failure that a test has asked for. */
int standin_succeed(void);
void standin_delay(void);

const char *standin_name_of(const void *handle);
