/*
 * The values of attributes that point into another section: strings, addresses and ranges.
 *
 * libdw reads them for an ordinary unit, for which @split is NULL. The tables of a split unit lie
 * partly in the binary and are shared with other units. libdw joins them only for a .dwo file that
 * it opened by itself, so we read those.
 */
#ifndef PM_OBJECT_DWARF_VALUES_H
#define PM_OBJECT_DWARF_VALUES_H

#include "object/dwarf/range_map.h"
#include "object/dwarf/split.h"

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
