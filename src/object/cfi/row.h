/* Runs an entry's instructions up to one address (DWARF 5, section 6.4.2). */
#ifndef PM_OBJECT_CFI_ROW_H
#define PM_OBJECT_CFI_ROW_H

#include "object/cfi/entry.h"

/* The integer registers of every supported processor. Rules for others are dropped. */
#define PM_CFI_COLUMNS 33

/** Where the caller's value of a register is. The CFA is the caller's stack pointer. */
enum pm_cfi_rule_kind {
	PM_CFI_UNCHANGED,
	PM_CFI_UNDEFINED,
	PM_CFI_AT_OFFSET,     /* in memory at CFA + offset */
	PM_CFI_IS_OFFSET,     /* CFA + offset */
	PM_CFI_IS_REGISTER,   /* the register `number`, plus offset */
	PM_CFI_AT_EXPRESSION, /* in memory at the expression's result */
	PM_CFI_IS_EXPRESSION,
};

struct pm_cfi_rule {
	uint8_t kind;
	uint8_t number; /* UINT8_MAX for any that is higher */
	uint32_t expression_size;
	int64_t offset;
	const uint8_t *expression; /* in the section */
};

struct pm_code_range {
	uint64_t elf_addr;
	uint64_t size;
};

static inline bool pm_code_range_holds(struct pm_code_range range, uint64_t elf_addr)
{
	return elf_addr - range.elf_addr < range.size;
}

struct pm_cfi_row {
	struct pm_code_range range; /* in which it holds, at the least */
	struct pm_cfi_rule cfa;	    /* PM_CFI_IS_REGISTER or PM_CFI_IS_EXPRESSION */
	struct pm_cfi_rule columns[PM_CFI_COLUMNS];
	uint8_t return_column;
	bool is_signal_frame; /* the caller was interrupted, and made no call */
	bool is_from_debug_frame;
	bool is_from_go;
};

/** False when the instructions are damaged or define no CFA. *@out is then meaningless. */
bool pm_cfi_entry_row(const struct pm_cfi_entry *entry, uint64_t elf_addr, struct pm_cfi_row *out);
/**
 * The same. Where the last question was about an earlier address of that entry, it goes on from
 * there. *@walk starts as NULL, and the caller frees it with free().
 */
struct pm_cfi_walk;
bool pm_cfi_walk_row(struct pm_cfi_walk **walk, const struct pm_cfi_entry *entry, uint64_t elf_addr,
		     struct pm_cfi_row *out);

#endif
