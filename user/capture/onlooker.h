/*
 * Now and then takes the stacks of threads that are off their CPU. It does so from a thread, which
 * is left behind if a process that hangs in the kernel holds it up.
 */
#pragma once

#include "user/capture/programs.h"

/* NULL if the kernel cannot read another task's memory, as before Linux 5.18. */
struct onlooker *onlooker__start(struct programs *programs, bool looks_unasked);
void onlooker__free(struct onlooker *onlooker);

/* Asks for passes until one leaves no stack owed. */
void onlooker__hurry(struct onlooker *onlooker);
bool onlooker__is_hurrying(struct onlooker *onlooker);
