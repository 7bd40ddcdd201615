/* The function table that Go's runtime reads, which stripping leaves in place. */
#ifndef PM_OBJECT_GO_SYMBOLS_H
#define PM_OBJECT_GO_SYMBOLS_H

#include "object/symbol_table.h"

/** Adds the functions of a program built by Go 1.18 or later; of any other file, nothing. */
struct pm_error *pm_go_add_symbols(const struct pm_elf_file *file, struct pm_symbol_table *table);

#endif
