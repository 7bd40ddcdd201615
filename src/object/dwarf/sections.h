/*
 * The DWARF sections that we read, and libdw handles over them. libdw is shown these sections and
 * no file: so it expands and opens nothing by itself, threads can each have a handle over the same
 * bytes, and a unit can be cut out of a package.
 */
#ifndef PM_OBJECT_DWARF_SECTIONS_H
#define PM_OBJECT_DWARF_SECTIONS_H

#include "object/elf_file.h"

#include <elfutils/libdw.h>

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

/** One thread uses a handle at a time. All zeros is a closed one. */
struct pm_dwarf_handle {
	Elf *elf;
	Dwarf *dwarf;
};

/** @suffix is "" or ".dwo". */
struct pm_error *pm_dwarf_sections_read(const struct pm_elf_file *file, const char *suffix,
					struct pm_dwarf_sections *out);
/**
 * libdw reads unit headers in order and cannot get past a damaged one. Where there is any, this
 * points @sections at a copy in which those units are empty. The caller frees *out_copy.
 */
struct pm_error *pm_dwarf_sections_mend(struct pm_dwarf_sections *sections, uint8_t **out_copy);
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

struct pm_error *pm_dwarf_handle_init(struct pm_dwarf_handle *handle,
				      const struct pm_dwarf_sections *sections);
void pm_dwarf_handle_fini(struct pm_dwarf_handle *handle);
/** The top entry of the unit that starts at @offset into .debug_info. */
bool pm_dwarf_unit_at(const struct pm_dwarf_handle *handle, uint64_t offset, Dwarf_Die *out);

/** The attribute of @die itself as a string, or "". */
const char *pm_dwarf_text(Dwarf_Die *die, unsigned name);
bool pm_dwarf_number(Dwarf_Die *die, unsigned name, uint64_t *out);
/** What libdw last complained of on this thread. */
struct pm_error *pm_dwarf_error(void);

/**
 * libdw exits or crashes when an allocation fails, so this comes before each piece of its work. It
 * may have to note @unit_count units on its way to one.
 */
struct pm_error *pm_dwarf_check_room(size_t unit_count);

#endif
