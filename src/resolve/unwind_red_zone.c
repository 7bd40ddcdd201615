#include "resolve/unwind_red_zone.h"

#define SEARCHED_BYTES 8192
/* A function that picks the variant for this processor jumps to it within this many bytes. */
#define DISPATCH_CODE_SIZE 256

struct search {
	const struct pm_unwind_site *site;
	const struct pm_cfi_row *row;
	struct pm_code_range function;
	uint64_t bias; /* from an address in the binary to one in the process */
	struct pm_cfi_state state;
	uint64_t found;
	bool is_ambiguous;
};

static bool enters_function(const struct search *search, uint64_t elf_addr)
{
	if (elf_addr == search->function.elf_addr)
		return true;
	struct pm_code_sweep sweep = pm_code_sweep_over(
		search->site, (struct pm_code_range){ elf_addr, DISPATCH_CODE_SIZE });
	while (pm_code_sweep_next(&sweep) && sweep.effect.transfer != PM_TRANSFER_RETURN) {
		if (sweep.effect.is_direct && sweep.effect.transfer != PM_TRANSFER_CALL &&
		    pm_code_range_holds(search->function, sweep.effect.target))
			return true;
	}
	return false;
}

static void try_value(struct search *search, uint64_t value)
{
	struct pm_cfi_state *state = &search->state;
	const struct pm_cfi_rule *link = &search->row->columns[search->row->return_column];
	uint64_t cfa;
	uint64_t return_vaddr;
	state->restored_word = value;
	if (value - state->stack_vaddr >= state->stack_size || value == search->found ||
	    !pm_cfi_evaluate(&search->row->cfa, NULL, state, &cfa) ||
	    !pm_cfi_read(state, cfa + (uint64_t)link->offset, state->word_size, &return_vaddr))
		return;
	struct pm_stack_effect call =
		pm_site_call_before(search->site, return_vaddr - search->bias);
	if (!call.is_direct || !enters_function(search, call.target))
		return;
	search->is_ambiguous |= search->found != 0;
	search->found = value;
}

bool pm_unwind_restore_red_zone(const struct pm_unwind_site *site, uint64_t vaddr,
				const struct pm_cfi_row *row, struct pm_cfi_state *state)
{
	if (row->cfa.kind != PM_CFI_IS_EXPRESSION ||
	    row->columns[row->return_column].kind != PM_CFI_AT_OFFSET)
		return false;
	struct search search = { site, row, .bias = vaddr - site->elf_addr, .state = *state };
	search.state.restored_vaddr = state->missed_vaddr;
	search.function = pm_site_function(site, site->elf_addr);
	uint64_t value;
	for (unsigned number = 0; number < PM_CFI_COLUMNS; number++) {
		if (pm_cfi_register(state, number, &value))
			try_value(&search, value);
	}
	for (size_t at = 0;
	     at < SEARCHED_BYTES &&
	     pm_cfi_read(&search.state, state->stack_vaddr + at, state->word_size, &value);
	     at += state->word_size)
		try_value(&search, value);
	if (!search.found || search.is_ambiguous)
		return false;
	state->restored_vaddr = state->missed_vaddr;
	state->restored_word = search.found;
	state->missed_vaddr = 0;
	return true;
}
