/*
 * System calls that write breakpoints. The kernel gives up on each page once the caller has a fatal
 * signal, even while it is removing them, and the target would then trap for the rest of its life.
 * So a short-lived process makes the call, and a signal for gpbpf does not reach it.
 */
#pragma once

/* As syscall() does, with our descriptors and memory. */
long shielded_syscall(long number, long first, long second, long third, long fourth, long fifth);

/* Of a link or a perf event. It leaves -1, and passes over -1. */
void shielded_close(int *fd);
