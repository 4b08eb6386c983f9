/* Brings a census's GPUs up to date with NVML, and finds which processes use each. */
#pragma once

#include "user/live/census.h"

void gpus__refresh(struct census *census);
