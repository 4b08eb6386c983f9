/* The libraries of user/inject/, which NVIDIA's own code loads when a variable names them. */
#pragma once

#include "user/capture/interests.h"

#define CUPTI_VARIABLE "CUDA_INJECTION64_PATH"
#define NVTX_VARIABLE "NVTX_INJECTION64_PATH"

/* Names those that are wanted in the environment of a command. */
bool opt_in__add_to(const struct interests *interests, GStrv *environment, GError **error);
/* Whether a running process was started with them. */
bool opt_in__check(const struct interests *interests, pid_t pid, GError **error);
