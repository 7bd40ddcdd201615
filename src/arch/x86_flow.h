/* Where an x86-64 instruction that only computes takes vector values from, and where it puts them.
 */
#ifndef PM_ARCH_X86_FLOW_H
#define PM_ARCH_X86_FLOW_H

#include "base/macros.h"

/** A bit for each register. */
struct pm_x86_vector_set {
	uint32_t lows;	/* the first 16 bytes */
	uint32_t highs; /* the rest */
	uint8_t masks;
};

/** What it writes only in part, or only sometimes, also counts as read. */
struct pm_x86_flow {
	struct pm_x86_vector_set reads;
	struct pm_x86_vector_set writes;
	bool reads_memory;
	bool writes_memory;
	bool writes_other_registers; /* general ones, flags or MXCSR */
	bool uses_x87;		     /* or MMX */
};

struct ZydisDecodedInstruction_;
struct ZydisDecodedOperand_;

struct pm_x86_flow pm_x86_flow_of(const struct ZydisDecodedInstruction_ *facts,
				  const struct ZydisDecodedOperand_ *operands);

#endif
