/*
 * What an instruction does to the stack and to control flow: enough to follow a function's frame
 * through code that has no unwind table. Registers go by their DWARF numbers.
 */
#ifndef PM_ARCH_STACK_EFFECT_H
#define PM_ARCH_STACK_EFFECT_H

#include "arch/registers.h"

enum pm_transfer {
	PM_TRANSFER_NONE,
	PM_TRANSFER_BRANCH, /* conditional */
	PM_TRANSFER_JUMP,
	PM_TRANSFER_CALL,
	PM_TRANSFER_RETURN,
	PM_TRANSFER_TRAP, /* nothing runs after it */
};

enum pm_move_kind {
	PM_MOVE_COPY,  /* number = base + offset */
	PM_MOVE_LOAD,  /* number = the word at base + offset */
	PM_MOVE_STORE, /* the word at base + offset = number, which may be PM_NO_REGISTER */
};

struct pm_move {
	uint8_t kind;
	uint8_t number;
	uint8_t base;
	int64_t offset;
};

struct pm_stack_effect {
	uint8_t size; /* 0 when it cannot be decoded */
	uint8_t transfer;
	bool is_direct;	       /* the transfer goes to `target` */
	bool is_through_table; /* or else to where a fixed word says, as in a PLT stub */
	bool is_system_call;
	uint8_t move_count;
	uint64_t target;
	uint64_t constant;	 /* that it puts into a register, or 0 */
	uint64_t clobbered;	 /* a bit for each register that it writes in any other way */
	struct pm_move moves[3]; /* in order */
};

/** For x86 and AArch64. @address is that of @code. */
struct pm_stack_effect pm_stack_effect_of(enum pm_architecture architecture, const uint8_t *code,
					  size_t size, uint64_t address);
/** The same, faster, with only the size, the transfer and `is_system_call`. */
struct pm_stack_effect pm_transfer_of(enum pm_architecture architecture, const uint8_t *code,
				      size_t size, uint64_t address);

/* The decoders behind those two. */
struct pm_stack_effect pm_x86_stack_effect(bool is_64_bit, bool with_moves, const uint8_t *code,
					   size_t size, uint64_t address);
struct pm_stack_effect pm_a64_stack_effect(uint32_t word, uint64_t address);

static inline void pm_stack_effect_add(struct pm_stack_effect *effect, enum pm_move_kind kind,
				       unsigned number, unsigned base, int64_t offset)
{
	effect->moves[effect->move_count++] =
		(struct pm_move){ kind, (uint8_t)number, (uint8_t)base, offset };
}

#endif
