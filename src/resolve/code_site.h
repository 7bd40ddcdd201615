/* A place in a binary that a frame stands at, and what the code there says by itself. */
#ifndef PM_RESOLVE_CODE_SITE_H
#define PM_RESOLVE_CODE_SITE_H

#include "arch/stack_effect.h"
#include "object/unwind_tables.h"

struct pm_unwind_site {
	const struct pm_register_layout *layout;
	struct pm_binary *binary;
	struct pm_cfi *cfi;
	uint64_t elf_addr; /* one byte back for a return address */
	bool is_return_address;
};

/** The address of the next instruction that the frame will run. */
static inline uint64_t pm_site_next(const struct pm_unwind_site *site)
{
	return site->elf_addr + site->is_return_address;
}

/** Whether the function is about to set the frame pointer, or has restored it and will return. */
bool pm_site_is_in_prologue_or_epilogue(const struct pm_unwind_site *site);
bool pm_effect_sets_frame_pointer(const struct pm_register_layout *layout,
				  const struct pm_stack_effect *effect);

/* These take only the binary from @site. */

bool pm_site_code_is(const struct pm_unwind_site *site, uint64_t elf_addr, const char *code,
		     size_t size);
#define PM_CODE_IS(site, elf_addr, literal) \
	pm_site_code_is(site, elf_addr, literal, sizeof(literal) - 1)

struct pm_stack_effect pm_site_effect(const struct pm_unwind_site *site, uint64_t elf_addr);
/** The call that returns to @elf_addr. Its size is 0 when none does. */
struct pm_stack_effect pm_site_call_before(const struct pm_unwind_site *site, uint64_t elf_addr);
/** The function that holds @elf_addr, by the unwind tables or else the symbols. Empty if none. */
struct pm_code_range pm_site_function(const struct pm_unwind_site *site, uint64_t elf_addr);

/** @symbol may be NULL. Go's assembly functions may have ".abi0" after their @name. */
bool pm_symbol_is_named(const struct pm_symbol *symbol, const char *name);

/** Goes through the instructions of a function. */
struct pm_code_sweep {
	enum pm_architecture architecture;
	struct pm_section rest;
	uint64_t elf_addr; /* of the instruction at hand */
	struct pm_stack_effect effect;
};

struct pm_code_sweep pm_code_sweep_over(const struct pm_unwind_site *site,
					struct pm_code_range range);
/** Decodes as pm_transfer_of() does. False at the end, or with bytes left that make no sense. */
bool pm_code_sweep_next(struct pm_code_sweep *sweep);

#endif
