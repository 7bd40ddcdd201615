/* The entries of .eh_frame and .debug_frame (DWARF 5, section 6.4.1; the LSB for .eh_frame). */
#ifndef PM_OBJECT_CFI_ENTRY_H
#define PM_OBJECT_CFI_ENTRY_H

#include "base/cursor.h"
#include "object/elf/types.h"

struct pm_cfi_section {
	struct pm_section contents;
	uint8_t address_size;
	bool swap;
	bool is_debug_frame;
};

/** One function's description (an FDE), with what it shares with others (its CIE). */
struct pm_cfi_entry {
	const struct pm_cfi_section *section;
	uint64_t start_elf_addr;
	uint64_t size;
	uint64_t code_alignment;
	int64_t data_alignment;
	uint64_t return_column;
	uint8_t pointer_encoding;
	bool has_augmentation_data;
	bool is_signal_frame;
	struct pm_cursor shared_instructions;
	struct pm_cursor instructions;
};

/** Reads a DW_EH_PE pointer at @cursor, which lies in @section. Overruns on a bad encoding. */
uint64_t pm_cfi_read_pointer(const struct pm_cfi_section *section, struct pm_cursor *cursor,
			     uint8_t encoding);

/** False when what lies at @offset is no function's entry, or is damaged. */
bool pm_cfi_entry_at(const struct pm_cfi_section *section, uint64_t offset,
		     struct pm_cfi_entry *out);

/** Moves *@offset past the entry there. False when there is no whole entry. */
bool pm_cfi_entry_skip(const struct pm_cfi_section *section, uint64_t *offset);

#endif
