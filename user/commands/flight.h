/* The flight recorder of `record --ring`: when to write a trace, and how often that may be. */
#pragma once

#include "user/commands/record_options.h"

/* Checks that dumps can be written. Everything given must outlive it. */
struct flight *flight__new(const struct record_options *options, const struct invoker *invoker,
                           GError **error);
void flight__free(struct flight *flight);

void flight__start(struct flight *flight, struct capture *capture, struct model *model,
                   struct writer *writer);
/* `reason` must last. */
void flight__ask(struct flight *flight, const char *reason);
/* False once the dumps have reached `--max-size`. */
bool flight__work(struct flight *flight);
/* Writes what is still due, however soon after the last. False if some dump could not be written.
 */
bool flight__finish(struct flight *flight, GError **error);
