/*
 * Decodes an x86-64 instruction into what running it on a copy of a thread takes. Control flow and
 * whatever addresses memory by itself is spelled out, to be interpreted. An instruction that only
 * computes, and is on the allow-list, is prepared to run natively on a single buffer.
 */
#ifndef PM_ARCH_X86_INSTRUCTION_H
#define PM_ARCH_X86_INSTRUCTION_H

#include "arch/x86_timing.h"
#include "base/macros.h"

#define PM_X86_MAX_LENGTH 15
/* The most that a native instruction reads or writes. */
#define PM_X86_MAX_ACCESS_BYTES 128

/* General registers by their encoding. */
enum pm_x86_register {
	PM_X86_RAX,
	PM_X86_RCX,
	PM_X86_RDX,
	PM_X86_RBX,
	PM_X86_RSP,
	PM_X86_RBP,
	PM_X86_RSI,
	PM_X86_RDI,
	PM_X86_R11 = 11,
	PM_X86_R12,
	PM_X86_REGISTER_COUNT = 16,
	PM_X86_NO_REGISTER = PM_X86_REGISTER_COUNT,
};

enum pm_x86_kind {
	PM_X86_REFUSED, /* invalid, or not on the allow-list */
	PM_X86_SYSTEM_CALL,
	PM_X86_NO_OPERATION,
	PM_X86_NATIVE,
	PM_X86_NATIVE_BIT_TEST, /* in memory, at the bit offset in `source` */
	PM_X86_MOVE,		/* zero-extends `size` bytes of `source` */
	PM_X86_OPERATE,		/* `operation`, on `destination` and `size` bytes of `source` */
	PM_X86_LOAD_ADDRESS,
	PM_X86_PUSH,
	PM_X86_POP,
	PM_X86_LEAVE,
	PM_X86_JUMP,
	PM_X86_JUMP_IF,		   /* `condition` */
	PM_X86_JUMP_IF_COUNT_ZERO, /* jrcxz */
	PM_X86_LOOP,
	PM_X86_CALL,
	PM_X86_RETURN, /* and pops `immediate` bytes more */
	PM_X86_MOVE_STRING,
	PM_X86_STORE_STRING,
	PM_X86_COMPARE_STRING,
	PM_X86_SCAN_STRING,
	PM_X86_SET_DIRECTION, /* to `immediate` */
	PM_X86_ZERO_VECTORS,  /* from byte `immediate` up */
	PM_X86_GATHER,
	PM_X86_READ_CLOCK, /* rdtsc, or with an `immediate` of 1 rdtscp */
};

/* An operand is one of the registers, or one of these. */
enum pm_x86_place { PM_X86_MEMORY = PM_X86_NO_REGISTER + 1, PM_X86_IMMEDIATE };
enum pm_x86_segment { PM_X86_FLAT, PM_X86_FS, PM_X86_GS };
enum pm_x86_repeat { PM_X86_ONCE, PM_X86_WHILE_EQUAL, PM_X86_WHILE_UNEQUAL };

struct pm_x86_address {
	uint64_t displacement; /* absolute, where the instruction has it relative to itself */
	uint8_t base;
	uint8_t index;
	uint8_t scale;
	uint8_t segment;
	bool is_32_bit;
};

/** An AVX2 gather: `destination` is a vector register, and `source` the one with the mask. */
struct pm_x86_gather {
	uint8_t index_vector;
	uint8_t index_bytes;
	uint8_t count;
};

struct pm_x86_instruction {
	struct pm_x86_address address;
	uint64_t immediate; /* also a direct branch's target */
	struct pm_x86_timing timing;
	uint8_t kind;
	uint8_t length;
	uint8_t size; /* of the operation, or of the memory that a native one uses (0 for none) */
	uint8_t source;
	uint8_t destination;
	union {
		uint8_t condition; /* as encoded: 0 is overflow, 15 greater */
		uint8_t repeat;
		struct {
			bool writes_memory;
			bool needs_alignment;
		};
		struct {
			uint8_t operation; /* enum pm_x86_operation */
			uint8_t operation_size;
			bool keeps_destination;
		};
		struct pm_x86_gather gather;
	};
};

/** A native instruction, with its memory operand made relative to the instruction pointer. */
struct pm_x86_native {
	uint8_t code[PM_X86_MAX_LENGTH + sizeof(int32_t)];
	uint8_t length;
	uint8_t displacement_at; /* 0 without a memory operand */
	/* A bit for each register that it reads or writes. */
	uint16_t general_registers;
	uint32_t vector_registers;
	uint8_t mask_registers;
	bool uses_flags;
	bool clears_upper_lanes; /* VEX and EVEX do; legacy SSE sees only the low 16 bytes */
};

/** Decodes the instruction at @vaddr. @out_native is written for the two native kinds. */
void pm_x86_decode(const uint8_t *bytes, size_t size, uint64_t vaddr,
		   struct pm_x86_instruction *out, struct pm_x86_native *out_native);

#endif
