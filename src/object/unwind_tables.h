/*
 * A binary's unwind tables. They are read straight from the section bytes and not through libdw,
 * whose handles are not thread-safe: each worker would have to open every binary again.
 */
#ifndef PM_OBJECT_UNWIND_TABLES_H
#define PM_OBJECT_UNWIND_TABLES_H

#include "object/binary.h"
#include "object/cfi/row.h"

/** One thread uses it at a time; any number may exist for one binary. */
struct pm_cfi;

struct pm_error *pm_cfi_new(struct pm_binary *binary, struct pm_cfi **out);
void pm_cfi_free(struct pm_cfi *cfi);

/**
 * The rules at @elf_addr, from Go's table, .eh_frame or .debug_frame. They point into the binary.
 * False where the tables are absent or damaged. pm_binaries_check() reports a lack of memory.
 */
bool pm_cfi_find(struct pm_cfi *cfi, uint64_t elf_addr, struct pm_cfi_row *out);
/** The function that those tables have at @elf_addr. Its size is 0 when they have none. */
struct pm_code_range pm_cfi_find_function(struct pm_cfi *cfi, uint64_t elf_addr);
bool pm_cfi_is_go(const struct pm_cfi *cfi, uint64_t elf_addr);

#endif
