/* What an x86-64 instruction waits for, and how long its results take, on a typical processor. */
#ifndef PM_ARCH_X86_TIMING_H
#define PM_ARCH_X86_TIMING_H

#include "base/macros.h"

/* Divisions and square roots take so long, and no other instruction does. */
#define PM_X86_DIVISION_CYCLES 14

/** Places that hold values. The general registers come first, by their encoding. */
enum pm_x86_resource {
	PM_X86_NO_SOURCE = 16, /* never written, and the number that a missing register has */
	PM_X86_NO_DESTINATION, /* never read */
	PM_X86_FLAGS,
	PM_X86_OTHER_REGISTERS, /* x87, MMX and masks, as one */
	PM_X86_FIRST_VECTOR,
	PM_X86_RESOURCE_COUNT = PM_X86_FIRST_VECTOR + 32,
};

/** The stack pointer of pushes, pops, calls and returns is left out, as processors foresee it. */
struct pm_x86_timing {
	uint8_t sources[3];
	uint8_t destinations[2];
	uint8_t cycles; /* from its sources to its results, without the time of a load */
	bool loads;	/* from the address that it spells out */
	bool stores;
};

struct ZydisDecodedInstruction_;
struct ZydisDecodedOperand_;

struct pm_x86_timing pm_x86_timing_of(const struct ZydisDecodedInstruction_ *facts,
				      const struct ZydisDecodedOperand_ *operands);

#endif
