/* Collects notes from any thread, and hands them to gpbpf. */
#pragma once

#include "user/inject/gpu_notes.h"

#include <stdbool.h>

bool gpu_batch__is_wanted(void);
/* `name` is a kernel's, or NULL. */
void gpu_batch__add(struct gpu_note note, const char *name);
/* Also tells gpbpf which thread the caller is. */
void gpu_batch__hand_over(void);
