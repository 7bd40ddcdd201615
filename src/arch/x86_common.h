/*
 * Decodes the integer instructions that make up nearly all of compiled code. It takes less time
 * than to fetch a decoded instruction from main memory, so its results need no cache.
 */
#ifndef PM_ARCH_X86_COMMON_H
#define PM_ARCH_X86_COMMON_H

#include "arch/x86_instruction.h"

/* It may read so many, which is more than an instruction has. */
#define PM_X86_COMMON_BYTES 24

/** False for an instruction that is left to pm_x86_decode(). *@out is then undefined. */
bool pm_x86_decode_common(const uint8_t *bytes, uint64_t vaddr, struct pm_x86_instruction *out);

#endif
