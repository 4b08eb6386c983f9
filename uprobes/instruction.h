/* One machine instruction, reduced to what the proof of a probe site needs. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum flow {
	FLOW_NEXT,
	FLOW_JUMP,
	FLOW_BRANCH,
	FLOW_CALL,
	FLOW_INDIRECT_CALL,
	FLOW_INDIRECT_JUMP,
	FLOW_RETURN,
	FLOW_TRAP,
};

enum condition {
	IF_OTHER,
	IF_EQUAL,
	IF_NOT_EQUAL,
};

/* Effects concern the low 32 bits of a register, which is where a CUresult lives. */
enum effect {
	EFFECT_NONE,
	EFFECT_COPY,     /* destination = source */
	EFFECT_CONSTANT, /* destination = immediate */
	EFFECT_COMPARE,  /* the zero flag says whether source == immediate */
	EFFECT_LOAD,     /* destination = the int at source + immediate */
	EFFECT_STORE,    /* the int at destination + immediate = source */
};

/* Registers are numbered by their word in the kernel's saved registers. */
typedef uint32_t register_set;

struct instruction {
	uint64_t offset;
	uint64_t next;
	uint64_t target; /* of a direct jump, branch or call; the slot of a call through a table */
	enum flow flow;
	enum condition condition;
	enum effect effect;
	int destination;
	int source;
	uint32_t immediate;
	register_set writes;
	int stack_growth;    /* bytes; meaningless where `writes` has the stack pointer */
	int stack_store_end; /* of what it stores, in bytes above the stack pointer that it leaves
	                      */
	bool tests_source;   /* a branch on whether the source is 0, in place of the flags */
	bool writes_flags;
	bool writes_memory; /* other than in those two ways */
	bool emulated;      /* a probe here costs one trap and maps nothing */
	bool unprobeable;
};

struct calling_convention {
	register_set arguments;
	int first_argument;
	int second_argument;
	int result;
	int stack_pointer;
};

/* A function's bytes, and the file offset of the first. */
struct code {
	const uint8_t *bytes;
	size_t size;
	uint64_t offset;
};

extern const struct machine x86_64, aarch64;

#ifdef __aarch64__
#define THIS_MACHINE (&aarch64)
#else
#define THIS_MACHINE (&x86_64)
#endif

struct decoder *decoder__new(const struct machine *machine);
void decoder__free(struct decoder *decoder);
const struct calling_convention *decoder__convention(const struct decoder *decoder);

/* False if `offset` is outside the function or holds no valid instruction. */
bool decoder__read(struct decoder *decoder, const struct code *code, uint64_t offset,
                   struct instruction *instruction);
