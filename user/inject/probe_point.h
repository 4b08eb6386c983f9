/*
 * How our libraries talk to gpbpf: they call an empty function, on which it has a probe. There is
 * no file, socket or thread, and the breakpoint itself says that gpbpf is listening.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define PUBLIC __attribute__((visibility("default")))

#ifdef __aarch64__
#define JUMP "b"
#define BREAKPOINT 0xd42000a0
#define BREAKPOINT_MASK 0xffffffff
#else
#define JUMP "jmp"
#define BREAKPOINT 0xcc
#define BREAKPOINT_MASK 0xff
#endif

/* It begins with an instruction that the kernel emulates. The export survives stripping. */
#define DEFINE_PROBE_POINT(name, symbol, ...)                                                      \
	asm(".pushsection .text\n.p2align 2\n"                                                     \
	    ".globl " symbol "\n.type " symbol ", @function\n"                                     \
	    ".globl " #name "\n.hidden " #name "\n" symbol ":\n" #name ":\n"                       \
	    ".cfi_startproc\n" JUMP " 1f\n1: ret\n.cfi_endproc\n"                                  \
	    ".size " symbol ", . - " symbol "\n.popsection");                                      \
	__attribute__((visibility("hidden"))) void name(__VA_ARGS__)

static inline bool is_probed(const void *point)
{
	return (*(const volatile uint32_t *)point & BREAKPOINT_MASK) == BREAKPOINT;
}
