/*
 * Code that aligns its stack may keep the old stack pointer in the red zone, the 128 bytes below
 * the new one, as OpenSSL's AVX2 SHA-512 does. No dump has those bytes. But the same value is
 * usually still in a register or higher up in the frame, and it can be told from all others: it
 * leads to the return address of a call to this very function.
 */
#ifndef PM_RESOLVE_UNWIND_RED_ZONE_H
#define PM_RESOLVE_UNWIND_RED_ZONE_H

#include "object/cfi/expression.h"
#include "resolve/code_site.h"

#define PM_RED_ZONE_BYTES 128

static inline bool pm_unwind_missed_red_zone(const struct pm_cfi_state *state)
{
	return state->stack_vaddr - state->missed_vaddr - 1 < PM_RED_ZONE_BYTES;
}

/**
 * @row, which is that of @site at @vaddr, has just missed a word of the red zone. If exactly one
 * value fits, makes @state read that from now on, and returns true.
 */
bool pm_unwind_restore_red_zone(const struct pm_unwind_site *site, uint64_t vaddr,
				const struct pm_cfi_row *row, struct pm_cfi_state *state);

#endif
