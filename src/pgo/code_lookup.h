/* Looking up what is at an address, for the files that follow a binary's control flow. */
#ifndef PM_PGO_CODE_LOOKUP_H
#define PM_PGO_CODE_LOOKUP_H

#include "arch/control_flow.h"
#include "base/bisect.h"
#include "profile/branches.h"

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
