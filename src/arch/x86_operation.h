/* The common integer operations of x86-64, done by the processor itself on values, not registers.
 */
#ifndef PM_ARCH_X86_OPERATION_H
#define PM_ARCH_X86_OPERATION_H

#include "base/macros.h"

/* Those that an instruction picks by a number are in the order of that number. */
enum pm_x86_operation {
	PM_X86_ADD,
	PM_X86_OR,
	PM_X86_ADC,
	PM_X86_SBB,
	PM_X86_AND,
	PM_X86_SUB,
	PM_X86_XOR,
	PM_X86_CMP,
	PM_X86_ROL,
	PM_X86_ROR,
	PM_X86_SHL,
	PM_X86_SHR,
	PM_X86_SAR,
	PM_X86_NOT,
	PM_X86_NEG,
	PM_X86_INC,
	PM_X86_DEC,
	PM_X86_TEST,
	PM_X86_MOV,
	PM_X86_SETCC, /* plus the condition; only on 1 byte */
	/* These are only on 4 and 8 bytes. */
	PM_X86_CMOVCC = PM_X86_SETCC + 16, /* plus the condition */
	PM_X86_BT = PM_X86_CMOVCC + 16,
	PM_X86_IMUL,
	PM_X86_IMUL_IMMEDIATE,
	PM_X86_MOVSX_BYTE,
	PM_X86_MOVSX_WORD,
	PM_X86_MOVSX_LONG,
};

/**
 * Returns what the destination's register holds after an operation on @size bytes. *@flags are as
 * `lahf; seto al` leaves them in ax, before and after. Only PM_X86_IMUL_IMMEDIATE uses @immediate.
 */
uint64_t pm_x86_operate(unsigned operation, unsigned size, uint64_t destination, uint64_t source,
			uint64_t immediate, uint16_t *flags);

#endif
