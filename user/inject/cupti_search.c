#include "user/inject/cupti_search.h"

#include <dlfcn.h>
#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	NEWEST_MAJOR = 14,
	OLDEST_MAJOR = 12,
};

#define FILE_PATTERN "libcupti.so.1[2-9]"
#define IN_SITE_PACKAGES "nvidia/{cu1[2-9],cuda_cupti}/lib/" FILE_PATTERN

struct loaded {
	const char *const *prefixes;
	char path[PATH_MAX];
};

static int match_loaded(struct dl_phdr_info *info, size_t size, void *context)
{
	struct loaded *loaded = context;
	const char *name = strrchr(info->dlpi_name, '/');

	for (const char *const *prefix = loaded->prefixes; name && *prefix; prefix++)
		if (!strncmp(name + 1, *prefix, strlen(*prefix)))
			return snprintf(loaded->path, sizeof(loaded->path), "%s", info->dlpi_name);
	return 0;
}

/* Of several, the newest. */
static void *open_under(const char *folder, const char *pattern)
{
	char path[2 * PATH_MAX];
	size_t length = 0;
	void *library = NULL;
	glob_t found = { 0 };

	if (!folder || !*folder)
		return NULL;
	for (; *folder && length < PATH_MAX; folder++) {
		if (strchr("\\*?[{", *folder))
			path[length++] = '\\';
		path[length++] = *folder;
	}
	snprintf(path + length, sizeof(path) - length, "/%s", pattern);
	if (!glob(path, GLOB_BRACE, NULL, &found))
		for (size_t i = found.gl_pathc; i-- && !library;)
			library = dlopen(found.gl_pathv[i], RTLD_NOW);
	globfree(&found);
	return library;
}

static void *open_loaded(void)
{
	struct loaded loaded = { (const char *[]){ "libcupti", NULL } };

	return dl_iterate_phdr(match_loaded, &loaded) ? dlopen(loaded.path, RTLD_NOW | RTLD_NOLOAD)
	                                              : NULL;
}

/* In a toolkit, a conda environment, or pip's site-packages. */
static void *open_beside_runtime(void)
{
	struct loaded loaded = { (const char *[]){ "libcudart", "libcublas", "libtorch_cuda",
		                                   NULL } };

	if (!dl_iterate_phdr(match_loaded, &loaded))
		return NULL;
	return open_under(dirname(loaded.path), "{{.,../extras/CUPTI/lib64}/" FILE_PATTERN
	                                        ",{../..,../../..}/" IN_SITE_PACKAGES "}");
}

static void *open_in_environment(const char *prefix)
{
	return open_under(prefix,
	                  "{lib/" FILE_PATTERN ",lib/python3*/site-packages/" IN_SITE_PACKAGES "}");
}

static void *open_beside_program(void)
{
	char program[PATH_MAX] = "";

	return readlink("/proc/self/exe", program, sizeof(program) - 1) > 0
	               ? open_in_environment(dirname(dirname(program)))
	               : NULL;
}

static void *open_by_name(void)
{
	void *library = NULL;
	char name[32];

	for (int major = NEWEST_MAJOR; major >= OLDEST_MAJOR && !library; major--) {
		snprintf(name, sizeof(name), "libcupti.so.%d", major);
		library = dlopen(name, RTLD_NOW);
	}
	return library;
}

void *cupti_search__open(void)
{
	return open_loaded() ?: open_beside_runtime()
	       ?: open_in_environment(getenv("VIRTUAL_ENV")) ?: open_in_environment(getenv("CONDA_PREFIX"))
	       ?: open_beside_program() ?: open_by_name()
	       ?: open_under(getenv("CUDA_HOME") ?: "/usr/local/cuda", "{lib64,extras/CUPTI/lib64}/" FILE_PATTERN);
}
