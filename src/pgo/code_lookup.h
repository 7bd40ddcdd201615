/* Looking up what a binary has at an address. */
#ifndef PM_PGO_CODE_LOOKUP_H
#define PM_PGO_CODE_LOOKUP_H

#include "arch/branch_size.h"
#include "arch/control_flow.h"
#include "base/bisect.h"
#include "profile/branches.h"

/** Where a place of a module that is @binary lies in it. */
static inline bool pm_binary_locate(struct pm_binary *binary, const struct pm_module *module,
				    uint64_t offset, uint64_t *out_elf_addr)
{
	if (module->kind != PM_MODULE_ANONYMOUS)
		return pm_binary_module_address(binary, module, offset, out_elf_addr);
	*out_elf_addr = offset;
	return pm_binary_symbol_at(binary, offset) != NULL;
}

/** The function that holds @elf_addr, or NULL. A PLT stub is none. */
static inline const struct pm_symbol *pm_function_at(struct pm_binary *binary, uint64_t elf_addr)
{
	const struct pm_symbol *symbol = pm_binary_symbol_at(binary, elf_addr);
	return symbol && !symbol->is_plt ? symbol : NULL;
}

/** The size of the branch instruction at @elf_addr, as pm_branch_size() gives it. */
static inline unsigned pm_binary_branch_size(struct pm_binary *binary, uint64_t elf_addr)
{
	struct pm_section code;
	if (!pm_binary_bytes_at(binary, elf_addr, &code))
		return 1;
	return pm_branch_size(pm_binary_facts(binary)->architecture, code.bytes, code.size);
}

/** What the instruction at @elf_addr does. */
static inline struct pm_flow pm_binary_flow(struct pm_binary *binary, uint64_t elf_addr)
{
	struct pm_section code;
	if (!pm_binary_bytes_at(binary, elf_addr, &code))
		return (struct pm_flow){ 0 };
	return pm_flow_decode(pm_binary_facts(binary)->architecture, code.bytes, code.size);
}

/** In a sorted table of one module, the index of the first count from @offset or beyond. */
static inline size_t pm_count_table_first_from(const struct pm_count_table *table, uint64_t offset)
{
	if (!offset)
		return 0;
	return PM_COUNT_UP_TO(table->counts.items, table->counts.count, from_offset, offset - 1);
}

#endif
