/* Interrupts each busy CPU by its clock, which needs no hardware counter, to take a stack. */
#pragma once

#include "bpf/stack_records.h"
#include "user/capture/programs.h"

struct sampler *sampler__new(struct programs *programs, int hertz, enum stack_purpose purpose,
                             GError **error);
void sampler__free(struct sampler *sampler);
DEFINE_AUTO(sampler)
