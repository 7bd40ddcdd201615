/*
 * The values of attributes that point into another section: strings, addresses and ranges.
 *
 * libdw reads them for an ordinary unit, for which @split is NULL. The tables of a split unit lie
 * partly in the binary and are shared with other units. libdw joins them only for a .dwo file that
 * it opened by itself, so we read those.
 */
#ifndef PM_OBJECT_DWARF_VALUES_H
#define PM_OBJECT_DWARF_VALUES_H

#include "object/dwarf/handle.h"
#include "object/dwarf/range_map.h"

/** The rest of a skeleton unit, which split.h finds and opens. All zeros is a closed one. */
struct pm_split_unit {
	struct pm_elf_file *file; /* NULL for a unit in the package */
	struct pm_dwarf_sections sections;
	struct pm_dwarf_image image;   /* its entries alone: not what they point to */
	struct pm_dwarf_handle handle; /* `dwarf` is NULL when the unit was not found */
	uint64_t id;
	Dwarf_Die top;
	uint64_t base_elf_addr;
	Dwarf_Half version;
	uint8_t address_size;
	uint8_t offset_size;
};

/** NULL where @attribute is NULL or no string. */
const char *pm_value_string(const struct pm_split_unit *split, Dwarf_Attribute *attribute);
/** The attribute of @die itself as a string, or "". */
const char *pm_value_text(const struct pm_split_unit *split, Dwarf_Die *die, unsigned name);
/** False where @attribute is NULL or no address. */
bool pm_value_address(const struct pm_split_unit *split, Dwarf_Attribute *attribute, uint64_t *out);
/** Adds the ranges of @attribute, the DW_AT_ranges of @die, to @out. */
struct pm_error *pm_value_ranges(const struct pm_split_unit *split, Dwarf_Die *die,
				 Dwarf_Attribute *attribute, struct pm_range_map *out);

#endif
