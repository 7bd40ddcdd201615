/* Function symbols by address. Add, finish, and then any thread may look up. Zeros are empty. */
#ifndef PM_OBJECT_ELF_SYMBOL_TABLE_H
#define PM_OBJECT_ELF_SYMBOL_TABLE_H

#include "base/arena.h"
#include "base/vector.h"
#include "object/elf/file.h"

struct pm_symbol_table {
	PM_VECTOR(struct pm_symbol) symbols; /* once finished, by address and then by preference */
	uint32_t *fallbacks; /* by symbol: the one to try for an address past its end */
	struct pm_arena names;
};

/** Adds the functions and code labels of a SHT_SYMTAB or SHT_DYNSYM section, which may be NULL. */
struct pm_error *pm_symbol_table_add_elf(struct pm_symbol_table *table,
					 const struct pm_elf_file *file,
					 struct pm_elf_section *section);
/** Sorts, drops repeats, and ends each unsized symbol where the next symbol starts. */
struct pm_error *pm_symbol_table_finish(struct pm_symbol_table *table);
const struct pm_symbol *pm_symbol_table_find(const struct pm_symbol_table *table,
					     uint64_t elf_addr);
void pm_symbol_table_fini(struct pm_symbol_table *table);

#endif
