/* What one thread needs to index the units of a binary. It keeps the strings that they refer to. */
#ifndef PM_OBJECT_DWARF_READER_H
#define PM_OBJECT_DWARF_READER_H

#include "base/interner.h"
#include "base/map.h"
#include "object/dwarf/handle.h"
#include "object/dwarf/line_table.h"

/** The debug info of a binary, which no reader changes. */
struct pm_debug_info {
	struct pm_dwarf_image own;
	struct pm_dwarf_image shared; /* what dwz moved to a file of its own */
	struct pm_range_map code;     /* addresses outside it belong to discarded functions */
};

struct pm_dwarf_reader {
	const struct pm_debug_info *info;
	struct pm_dwarf_handle own;
	struct pm_dwarf_handle shared;
	struct pm_arena arena;
	struct pm_map declarations; /* by the address of an entry */
	struct pm_interner header_keys;
	PM_VECTOR(const struct pm_line_header *) headers; /* by key */
	struct pm_dwarf_reader *next_idle;
};

struct pm_error *pm_dwarf_reader_new(const struct pm_debug_info *info,
				     struct pm_dwarf_reader **out);
void pm_dwarf_reader_free(struct pm_dwarf_reader *reader);
PM_DEFINE_AUTO(pm_dwarf_reader, pm_dwarf_reader_free)

/** The line table header of the unit whose top entry is @unit. It is empty after an error. */
struct pm_error *pm_dwarf_reader_header(struct pm_dwarf_reader *reader, Dwarf_Die *unit,
					const struct pm_line_header **out);

#endif
