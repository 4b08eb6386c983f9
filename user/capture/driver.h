/* One libcuda file, and the sites that we have chosen in it. */
#pragma once

#include "uprobes/apis.h"
#include "user/capture/probe_set.h"

enum detail {
	DETAIL_FULL,
	DETAIL_LIGHT,
	DETAIL_TOTALS,
};

struct metered_site {
	uint64_t offset;
	union site_cookie cookie;
	const struct api *api;
};

struct driver {
	int fd;
	char *path;
	struct probe_set *shared; /* rare calls and errors, in every process */
	struct probe_set *hot;    /* only where wanted, once there is a neighbour */
	GArray *metered;          /* in place of `hot`, for totals */
	int64_t attached_ns;

	unsigned int timed;
	unsigned int watched;   /* for errors only */
	unsigned int fallbacks; /* timed at the cost of single steps */
	unsigned int untimed;   /* in our table, but no site could be found */
	unsigned int omitted_error_sites;
};

/* Takes `fd`. NULL if the file exports no CUDA function. */
struct driver *driver__plan(struct programs *programs, struct apis *apis, int fd, const char *path,
                            enum detail detail);
void driver__free(struct driver *driver);
DEFINE_AUTO(driver)
