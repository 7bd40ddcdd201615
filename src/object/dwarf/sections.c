#include "object/dwarf/sections.h"

#include <dwarf.h>
#include <stdio.h>

const char *pm_dwarf_section_name(enum pm_dwarf_section section)
{
	static const char *const names[PM_DWARF_SECTION_COUNT] = {
		[PM_DWARF_INFO] = ".debug_info",
		[PM_DWARF_ABBREV] = ".debug_abbrev",
		[PM_DWARF_STR] = ".debug_str",
		[PM_DWARF_STR_OFFSETS] = ".debug_str_offsets",
		[PM_DWARF_LINE] = ".debug_line",
		[PM_DWARF_LINE_STR] = ".debug_line_str",
		[PM_DWARF_ADDR] = ".debug_addr",
		[PM_DWARF_RANGES] = ".debug_ranges",
		[PM_DWARF_RNGLISTS] = ".debug_rnglists",
	};
	return names[section];
}

struct pm_error *pm_dwarf_sections_read(const struct pm_elf_file *file, const char *suffix,
					struct pm_dwarf_sections *out)
{
	struct pm_dwarf_sections sections = { .file = file };
	for (unsigned i = 0; i < PM_DWARF_SECTION_COUNT; i++) {
		char name[32];
		snprintf(name, sizeof(name), "%s%s", pm_dwarf_section_name(i), suffix);
		PM_TRY(pm_elf_file_read(file, pm_elf_file_find(file, name), &sections.of[i]));
	}
	*out = sections;
	return NULL;
}

struct pm_cursor pm_dwarf_cursor(const struct pm_dwarf_sections *sections,
				 enum pm_dwarf_section section, uint64_t offset)
{
	struct pm_cursor cursor = pm_cursor_over(sections->of[section].bytes,
						 sections->of[section].size, sections->file->swap);
	pm_cursor_skip(&cursor, offset);
	return cursor;
}

struct pm_cursor pm_dwarf_next_part(struct pm_cursor *cursor, unsigned *out_offset_size)
{
	uint64_t length = pm_cursor_u32(cursor);
	*out_offset_size = length == UINT32_MAX ? 8 : 4;
	return pm_cursor_slice(cursor, length == UINT32_MAX ? pm_cursor_u64(cursor) : length);
}

static bool has_sound_header(struct pm_cursor unit, unsigned offset_size, size_t abbreviation_bytes)
{
	unsigned version = pm_cursor_u16(&unit);
	unsigned type = version >= 5 ? pm_cursor_u8(&unit) : DW_UT_compile;
	unsigned address_size = version >= 5 ? pm_cursor_u8(&unit) : 0;
	uint64_t abbreviations = pm_dwarf_word(&unit, offset_size);
	if (version < 5)
		address_size = pm_cursor_u8(&unit);
	return version >= 2 && version <= 5 && type >= DW_UT_compile && type <= DW_UT_split_type &&
	       (address_size == 4 || address_size == 8) && abbreviations < abbreviation_bytes;
}

/** Moves @units past the next unit whose header is damaged, and gives that unit's contents. */
static bool next_damaged_unit(const struct pm_dwarf_sections *sections, struct pm_cursor *units,
			      struct pm_cursor *out, unsigned *out_offset_size)
{
	while (pm_cursor_left(units)) {
		*out = pm_dwarf_next_part(units, out_offset_size);
		if (out->size >= 3 + *out_offset_size &&
		    !has_sound_header(*out, *out_offset_size, sections->of[PM_DWARF_ABBREV].size))
			return true;
	}
	return false;
}

bool pm_dwarf_sections_need_mending(const struct pm_dwarf_sections *sections)
{
	struct pm_cursor units = pm_dwarf_cursor(sections, PM_DWARF_INFO, 0);
	struct pm_cursor unit;
	unsigned offset_size;
	return next_damaged_unit(sections, &units, &unit, &offset_size);
}

void pm_dwarf_sections_mend(const struct pm_dwarf_sections *sections, uint8_t *info)
{
	struct pm_cursor units = pm_dwarf_cursor(sections, PM_DWARF_INFO, 0);
	struct pm_cursor unit;
	unsigned offset_size;
	while (next_damaged_unit(sections, &units, &unit, &offset_size)) {
		uint8_t *header = memset(info + (unit.data - units.data), 0, unit.size);
		header[sections->file->facts.is_big_endian] = 4; /* the version */
		header[2 + offset_size] = 4;			 /* the address size */
	}
}
