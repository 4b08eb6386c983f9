/* Calls libcuda.so.1 by name, so that workloads need neither its header nor the file to build. */
#pragma once

#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

typedef int driver_function(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t,
                            uint64_t, uint64_t, uint64_t, uint64_t);

static inline driver_function *driver_symbol(const char *name)
{
	void *driver = dlopen("libcuda.so.1", RTLD_NOW);

	if (!driver) {
		fprintf(stderr, "%s\n", dlerror());
		exit(EXIT_FAILURE);
	}
	return (driver_function *)dlsym(driver, name);
}

#define WORDS(a, b, c, d, e, f, g, h, i, j, k, ...)                                                \
	(uint64_t)(a), (uint64_t)(b), (uint64_t)(c), (uint64_t)(d), (uint64_t)(e), (uint64_t)(f),  \
		(uint64_t)(g), (uint64_t)(h), (uint64_t)(i), (uint64_t)(j), (uint64_t)(k)

/* Arguments that are left out are 0. */
#define CU(name, ...)                                                                              \
	({                                                                                         \
		static driver_function *_Atomic function_;                                         \
		if (!function_)                                                                    \
			function_ = driver_symbol(#name);                                          \
		function_(WORDS(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0));                    \
	})

static inline int64_t clock_now_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}
