/*
 * Times a `--probe` function that leaves by a jump, as OpenGL's and Vulkan's do. A return probe
 * could kill the process, so each place that calls the function gets a plain probe instead.
 */
#pragma once

#include "user/capture/coverage.h"
#include "user/symbols/address_spaces.h"

struct return_sites *return_sites__new(struct programs *programs, struct coverage *coverage,
                                       struct address_spaces *spaces);
/* After the coverage. */
void return_sites__free(struct return_sites *sites);

void return_sites__note_entry(struct return_sites *sites, const struct call_record *entry);
