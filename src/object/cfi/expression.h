/* Evaluates the DWARF expressions of unwind tables (DWARF 5, section 2.5) over a stack dump. */
#ifndef PM_OBJECT_CFI_EXPRESSION_H
#define PM_OBJECT_CFI_EXPRESSION_H

#include "object/cfi/row.h"

/** The registers of one frame, and the only memory that a sample has. */
struct pm_cfi_state {
	const uint64_t *registers; /* by DWARF number */
	uint64_t known;		   /* a bit for each of them */
	const uint8_t *stack;
	size_t stack_size;
	uint64_t stack_vaddr;
	uint8_t word_size;
	bool swap;
	uint64_t missed_vaddr; /* of the last read that lay outside the dump */
	/* One word outside the dump that is known all the same, unless its address is 0. */
	uint64_t restored_vaddr;
	uint64_t restored_word;
};

static inline bool pm_cfi_register(const struct pm_cfi_state *state, uint64_t number, uint64_t *out)
{
	if (number >= 64 || !((state->known >> number) & 1))
		return false;
	*out = state->registers[number];
	return true;
}

/** Reads a number of 1, 2, 4 or 8 bytes. */
static inline bool pm_cfi_read(struct pm_cfi_state *state, uint64_t vaddr, size_t size,
			       uint64_t *out)
{
	uint64_t at = vaddr - state->stack_vaddr;
	if (PM_UNLIKELY(at > state->stack_size || state->stack_size - at < size)) {
		bool is_restored =
			vaddr && vaddr == state->restored_vaddr && size == state->word_size;
		if (is_restored)
			*out = state->restored_word;
		else
			state->missed_vaddr = vaddr;
		return is_restored;
	}
	if (PM_LIKELY(size == 8))
		*out = pm_load_u64(state->stack + at, state->swap);
	else if (size == 4)
		*out = pm_load_u32(state->stack + at, state->swap);
	else
		*out = size == 2 ? pm_load_u16(state->stack + at, state->swap) : state->stack[at];
	return true;
}

/**
 * Evaluates @rule's expression, starting with *@cfa on its stack unless that is NULL. False when
 * it is damaged, runs too long, or needs a register or memory that @state lacks.
 */
bool pm_cfi_evaluate(const struct pm_cfi_rule *rule, const uint64_t *cfa,
		     struct pm_cfi_state *state, uint64_t *out);

#endif
