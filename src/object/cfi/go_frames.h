/* Rows of an unwind table from the frame sizes that Go's runtime uses, which stripping keeps. */
#ifndef PM_OBJECT_CFI_GO_FRAMES_H
#define PM_OBJECT_CFI_GO_FRAMES_H

#include "object/cfi/row.h"
#include "object/elf/go_symbols.h"

/** Both are false where @table has no function, or is damaged. */
bool pm_go_find_function(const struct pm_go_table *table, uint64_t elf_addr,
			 struct pm_code_range *out);
bool pm_go_find_row(const struct pm_go_table *table, enum pm_architecture architecture,
		    uint64_t elf_addr, struct pm_cfi_row *out);

#endif
