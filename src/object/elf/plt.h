/* Names PLT stubs by decoding which GOT slot each one jumps through, whatever the linker. */
#ifndef PM_OBJECT_ELF_PLT_H
#define PM_OBJECT_ELF_PLT_H

#include "object/elf/symbol_table.h"

/** Adds NAME@plt symbols to a finished @table, and finishes it again. */
struct pm_error *pm_plt_add_symbols(const struct pm_elf_file *file, struct pm_symbol_table *table);

#endif
