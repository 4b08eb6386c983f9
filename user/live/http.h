/* Serves one page at /metrics, from the caller's own loop. No client can make it wait. */
#pragma once

#include "user/base/base.h"

typedef GString *page_maker(void *context);

/* `address` is HOST:PORT, [IPV6]:PORT, a port on loopback, or :PORT on every interface. */
struct http *http__listen(const char *address, page_maker *make_page, void *context,
                          GError **error);
void http__free(struct http *http);
DEFINE_AUTO(http)

/* As it was bound, with the port that 0 chose. */
const char *http__address(const struct http *http);
/* Answers what it can, then waits at most that long for more, or until `fd` is readable. */
void http__work(struct http *http, int fd, int wait_ms);

/* The portable build links this in place of each function of GnuTLS. */
int http__no_tls(void);
