/* The DWARF sections that we read. */
#ifndef PM_OBJECT_DWARF_SECTIONS_H
#define PM_OBJECT_DWARF_SECTIONS_H

#include "object/elf/file.h"

enum pm_dwarf_section {
	PM_DWARF_INFO,
	PM_DWARF_ABBREV,
	PM_DWARF_STR,
	PM_DWARF_STR_OFFSETS,
	PM_DWARF_LINE,
	PM_DWARF_LINE_STR,
	PM_DWARF_ADDR,
	PM_DWARF_RANGES,
	PM_DWARF_RNGLISTS,
	PM_DWARF_SECTION_COUNT,
};

struct pm_dwarf_sections {
	const struct pm_elf_file *file; /* NULL when there are none */
	struct pm_section of[PM_DWARF_SECTION_COUNT];
};

const char *pm_dwarf_section_name(enum pm_dwarf_section section);
/** @suffix is "" or ".dwo". */
struct pm_error *pm_dwarf_sections_read(const struct pm_elf_file *file, const char *suffix,
					struct pm_dwarf_sections *out);
/** Whether a unit's header is damaged. libdw reads them in order, and cannot get past one. */
bool pm_dwarf_sections_need_mending(const struct pm_dwarf_sections *sections);
/** Makes each such unit an empty one. @info is their .debug_info, which must be writable. */
void pm_dwarf_sections_mend(const struct pm_dwarf_sections *sections, uint8_t *info);
/** A cursor from @offset to the section's end. */
struct pm_cursor pm_dwarf_cursor(const struct pm_dwarf_sections *sections,
				 enum pm_dwarf_section section, uint64_t offset);
/** Steps over something that starts with its length, and returns what follows that length. */
struct pm_cursor pm_dwarf_next_part(struct pm_cursor *cursor, unsigned *out_offset_size);

/** An address or offset of 4 or 8 bytes. */
static inline uint64_t pm_dwarf_word(struct pm_cursor *cursor, unsigned size)
{
	return size == 8 ? pm_cursor_u64(cursor) : pm_cursor_u32(cursor);
}

static inline uint64_t pm_dwarf_word_at(struct pm_cursor table, uint64_t index, unsigned size)
{
	pm_cursor_array(&table, index, size);
	return pm_dwarf_word(&table, size);
}

#endif
