/*
 * Decides which of the strings that a handle leads to is its kernel's name.
 *
 * A path counts if it led to the known name in the handles that we saw looked up, or if it gives
 * different handles different strings. Where the paths that count disagree, there is no name.
 */
#pragma once

#include "user/model/name_search.h"

struct name_vote *name_vote__new(void);
void name_vote__free(struct name_vote *vote);

bool name_vote__is_full(const struct name_vote *vote);

/* Takes the findings, unless it returns false. With a known type, `name` is the true name. */
bool name_vote__add(struct name_vote *vote, struct findings *findings, enum handle_type type,
                    const char *name, void *voter);

/* `name` is NULL if unsure. `is_confirmed`: its path was proved by known names. */
typedef void verdict_handler(void *context, void *voter, const char *name, bool is_confirmed);

/* Gives a verdict on each handle of unknown type. More handles can change it. */
void name_vote__decide(struct name_vote *vote, verdict_handler *handle, void *context);
