/* Signals, read from a descriptor. */
#pragma once

#include <signal.h>

/* `numbers` ends with 0. Call it before any thread is started, and after any fork of a command. */
int signals__take_over(const int *numbers);
/* 0 if none has come. */
int signals__next(int fd);
