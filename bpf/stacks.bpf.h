/* Takes a thread's stack: its registers, the memory above its stack pointer, and Python's frames.
 */
#pragma once

#include "bpf/python.bpf.h"

enum {
	MAX_THREAD_STACK_BYTES = 1 << 30,
	STEPS_PER_ROUND = 64, /* divides the most steps of each stage */
};

enum stage {
	STAGE_PAGES,
	STAGE_PYTHON_THREAD,
	STAGE_PYTHON_FRAMES,
};

/* A page that was never touched cannot be read, and the stack goes on above it. */
INLINE enum step send_page(struct task_struct *other, struct taking *taking)
{
	struct page_piece *piece = reserve_piece(taking, PIECE_PAGE, sizeof(*piece));

	if (!piece)
		return STEP_FAILED;
	piece->address = taking->cursor;
	taking->cursor += STACK_PAGE_BYTES;
	if (!read_memory(other, piece->bytes, STACK_PAGE_BYTES, piece->address)) {
		bpf_ringbuf_discard(piece, BPF_RB_NO_WAKEUP);
		return taking->cursor < taking->limit ? STEP_GO_ON : STEP_DONE;
	}
	submit(piece);
	return !taking->limit || taking->cursor < taking->limit ? STEP_GO_ON : STEP_DONE;
}

INLINE enum step take_step(struct task_struct *other, struct taking *taking, enum stage stage)
{
	if (stage == STAGE_PAGES)
		return send_page(other, taking);

	const struct python_process *python = python_of(taking->pid);

	if (!python)
		return STEP_FAILED;
	return stage == STAGE_PYTHON_THREAD ? seek_python_thread(other, taking, &python->layout)
	                                    : send_python_frame(other, taking, &python->layout);
}

/* The verifier reads a global function once, however often it is called. */
__noinline int step_in_current(struct taking *taking, int stage)
{
	return taking ? take_step(NULL, taking, stage) : STEP_FAILED;
}

/* It does follow every round of a loop, so a long one is two short ones. */
__noinline int steps_in_current(struct taking *taking, int stage)
{
#pragma nounroll
	for (int i = 0; i < STEPS_PER_ROUND; i++) {
		enum step step = step_in_current(taking, stage);

		if (step != STEP_GO_ON)
			return step;
	}
	return STEP_GO_ON;
}

/* Old kernels cannot pass a task to a global function, but a callback can find it here. */
struct visit {
	struct task_struct *task;
	struct taking *taking;
	enum step step;
};

/* One for each stage, which spares the verifier the other two. */
#define DEFINE_VISIT(name, stage)                                                                  \
	static long name(__u32 index, struct visit *visit)                                         \
	{                                                                                          \
		struct task_struct *task = visit->task;                                            \
                                                                                                   \
		__builtin_assume(task);                                                            \
		visit->step = take_step(task, visit->taking, stage);                               \
		return visit->step != STEP_GO_ON;                                                  \
	}

DEFINE_VISIT(visit_page, STAGE_PAGES)
DEFINE_VISIT(visit_python_thread, STAGE_PYTHON_THREAD)
DEFINE_VISIT(visit_python_frame, STAGE_PYTHON_FRAMES)

INLINE enum step run_stage(struct task_struct *task, const bool is_current, struct taking *taking,
                           enum stage stage, const int max_steps)
{
	struct visit visit = { task, taking, STEP_GO_ON };

	if (!is_current) {
		bpf_loop(max_steps,
		         stage == STAGE_PAGES           ? visit_page
		         : stage == STAGE_PYTHON_THREAD ? visit_python_thread
		                                        : visit_python_frame,
		         &visit, 0);
		return visit.step;
	}
#pragma nounroll
	for (int i = 0; i < max_steps / STEPS_PER_ROUND; i++) {
		enum step step = steps_in_current(taking, stage);

		if (step != STEP_GO_ON)
			return step;
	}
	return STEP_GO_ON;
}

/* libc puts a thread's control block just above its stack. 0 if it runs on some other stack. */
INLINE __u64 top_of_stack(struct task_struct *task, __u64 stack_pointer, __u64 thread_pointer)
{
	__u64 to_start = BPF_CORE_READ(task, mm, start_stack) - stack_pointer;
	__u64 to_block = thread_pointer - stack_pointer;
	__u64 size = to_block < to_start ? to_block : to_start;

	return size < MAX_THREAD_STACK_BYTES ? stack_pointer + size + 1 : 0;
}

INLINE void send_python_frames(struct task_struct *task, const bool is_current,
                               struct taking *taking)
{
	const struct python_process *python = python_of(taking->pid);
	struct task_struct *other = is_current ? NULL : task;

	if (!python)
		return;
	if (!recall_python_thread(other, taking, &python->layout)) {
		taking->limit =
			read_word(other, python->runtime + python->layout.runtime_interpreters);
		taking->cursor =
			read_word(other, taking->limit + python->layout.interpreter_threads);
		if (run_stage(task, is_current, taking, STAGE_PYTHON_THREAD, MAX_PYTHON_THREADS) !=
		    STEP_DONE)
			return;
	}
	if (run_stage(task, is_current, taking, STAGE_PYTHON_FRAMES, MAX_PYTHON_FRAMES) !=
	    STEP_DONE)
		taking->flags |= STACK_PYTHON_CUT_OFF;
}

INLINE void send_user_pieces(struct task_struct *task, const bool is_current, struct taking *taking)
{
	const struct pt_regs *registers = (void *)bpf_task_pt_regs(task);
	__u64 stack_pointer = 0;

	if (!BPF_CORE_READ(task, mm) || task->flags & (PF_KTHREAD | PF_IO_WORKER | PF_EXITING))
		return;
	bpf_probe_read_kernel(&stack_pointer, sizeof(stack_pointer), &registers->sp);
	taking->flags |= STACK_HAS_REGISTERS;
	taking->thread_pointer = thread_pointer_of(task);
	/* A function that calls no other may keep its registers below the stack pointer. */
	taking->cursor = (stack_pointer - RED_ZONE_BYTES) & -(__u64)STACK_PAGE_BYTES;
	taking->limit = top_of_stack(task, stack_pointer, taking->thread_pointer);
	run_stage(task, is_current, taking, STAGE_PAGES, MAX_STACK_PAGES);
	send_python_frames(task, is_current, taking);
}

INLINE void send_end_piece(struct task_struct *task, const struct taking *taking)
{
	struct end_piece *piece = reserve_piece(taking, PIECE_END, sizeof(*piece));

	if (!piece) {
		count(&lost_stacks);
		return;
	}
	piece->taken_ns = bpf_ktime_get_ns();
	piece->pid = taking->pid;
	piece->flags = taking->flags;
	BPF_CORE_READ_STR_INTO(&piece->name, task, comm);
	bpf_probe_read_kernel(piece->registers, sizeof(piece->registers),
	                      (void *)bpf_task_pt_regs(task));
	submit(piece);
}

__noinline int take_current_stack(struct taking *taking)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (!taking || !has_room_for_stack()) {
		count(&lost_stacks);
		return 0;
	}
	if (taking->pid)
		send_user_pieces(task, true, taking);
	send_end_piece(task, taking);
	return 0;
}
