/* The function table that Go's runtime reads, which stripping leaves in place. */
#ifndef PM_OBJECT_ELF_GO_SYMBOLS_H
#define PM_OBJECT_ELF_GO_SYMBOLS_H

#include "object/elf/symbol_table.h"

#define PM_GO_ROW_BYTES 8

/** It points into the file. */
struct pm_go_table {
	struct pm_section names;
	/* Pairs of u32 offsets, of a function's code and its description; then the code's end. */
	struct pm_cursor rows;
	struct pm_cursor values; /* what changes along a function's code, such as its frame size */
	uint64_t count;
	uint64_t code_elf_addr;
};

static inline uint32_t pm_go_u32_at(struct pm_cursor cursor, uint64_t offset)
{
	pm_cursor_skip(&cursor, offset);
	return pm_cursor_u32(&cursor);
}

/** The table of a program built by Go 1.18 or later. That of any other file has no functions. */
struct pm_error *pm_go_table_open(const struct pm_elf_file *file, struct pm_go_table *out);
/** Adds the functions of that table. */
struct pm_error *pm_go_add_symbols(const struct pm_elf_file *file, struct pm_symbol_table *table);

#endif
