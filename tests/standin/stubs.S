/*
 * The exports of the stand-in driver. SHAPE picks their form: the guard before the prologue, the
 * guard after it, or a form that has no table call to prove sites from.
 */
#define GUARD_FIRST 1
#define PUSH_FIRST 2
#define UNPROVABLE 3
#define NOT_READY 600
#define DEINITIALIZED 4

	.macro pass_stack_arguments
	.irp offset, 56, 48, 40, 32, 24, 16
	pushq \offset(%rbp)
	.endr
	.endm

	.macro stub symbol, implementation, polled
	.data
.Lslot_\symbol:
	.quad standin_\implementation
	.text
	.p2align 4
	.globl \symbol
	.type \symbol, @function
\symbol:
	.cfi_startproc
#if SHAPE == GUARD_FIRST
	cmpl $1, standin_is_shut_down(%rip)
	je 3f
#endif
	.cfi_remember_state
	push %rbp
	.cfi_def_cfa_offset 16
	.cfi_offset %rbp, -16
	mov %rsp, %rbp
	.cfi_def_cfa_register %rbp
#if SHAPE == GUARD_FIRST
	sub $16, %rsp
	pass_stack_arguments
	call *.Lslot_\symbol(%rip)
	test %eax, %eax
	.if \polled
	je 1f
	cmp $NOT_READY, %eax
	.endif
	jne 2f
1:	leave
	ret
2:	mov %eax, -4(%rbp)
	call log_failure
	mov -4(%rbp), %eax
	leave
	.cfi_restore_state
	ret
3:	mov $DEINITIALIZED, %eax
	ret
#elif SHAPE == PUSH_FIRST
	push %r12
	.cfi_offset %r12, -24
	sub $8, %rsp
	cmpl $1, standin_is_shut_down(%rip)
	je 3f
	pass_stack_arguments
	call *.Lslot_\symbol(%rip)
	mov %eax, %r12d
	add $48, %rsp
	test %eax, %eax
	je 1f
	cmp $NOT_READY, %eax
	je 1f
	lea -3(%rax), %eax
	cmp $1, %eax
	ja 2f
1:	mov %r12d, %eax
	mov -8(%rbp), %r12
	leave
	ret
2:	call log_failure
	jmp 1b
3:	mov $DEINITIALIZED, %r12d
	jmp 1b
#else
	pass_stack_arguments
	call standin_\implementation
	leave
	.cfi_restore_state
	ret
#endif
	.cfi_endproc
	.size \symbol, . - \symbol
	.endm

	.text
log_failure:
	mov $-1, %eax
	ret

#define EXPORT(symbol, implementation, polled) stub symbol, implementation, polled
#include "exports.def"

	.section .note.GNU-stack, "", @progbits
