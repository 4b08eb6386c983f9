/* Claims the name of a new trace without harming what is there. All is done as the invoker. */
#pragma once

#include "user/base/invoker.h"

struct output;

/* `pattern` may be NULL, for the next free traceN.db, and may hold %h, for the host's name. */
struct output *output__reserve(const struct invoker *invoker, const char *pattern, bool force,
                               GError **error);

/* Replaces the old file, if there is one. Until then, freeing the output leaves no trace of it. */
bool output__commit(struct output *output, GError **error);

/* For one of a series. Its commit names it: NAME-N.db for NAME.db, with the next free N. */
struct output *output__reserve_draft(const struct invoker *invoker, const char *pattern,
                                     GError **error);
bool output__commit_numbered(struct output *output, GError **error);

/* As the user gave it. */
const char *output__name(const struct output *output);

/* Absolute, and through no symbolic link. */
const char *output__path(const struct output *output);
/* Of the file that takes its place on the commit. */
const char *output__draft(const struct output *output);

void output__free(struct output *output);
DEFINE_AUTO(output)
