/* Split DWARF: the rest of a skeleton unit, from its .dwo file or from the binary's .dwp. */
#ifndef PM_OBJECT_DWARF_SPLIT_H
#define PM_OBJECT_DWARF_SPLIT_H

#include "object/dwarf/handle.h"
#include "object/search/search.h"

/** Where the split units of one binary may be. Any thread may use it. */
struct pm_split_places {
	struct pm_search *search;
	const struct pm_elf_file *binary;
	const char *debug_path;
	struct pm_once package_once;
	struct pm_elf_file *package;
	atomic_bool lacks_units; /* one was asked for in vain */
};

/** All zeros is a closed one. */
struct pm_split_unit {
	struct pm_elf_file *file; /* NULL for a unit in the package */
	struct pm_dwarf_sections sections;
	struct pm_dwarf_image image;   /* its entries alone: values.h reads what they point to */
	struct pm_dwarf_handle handle; /* `dwarf` is NULL when the unit was not found */
	uint64_t id;
	Dwarf_Die top;
	uint64_t base_elf_addr;
	Dwarf_Half version;
	uint8_t address_size;
	uint8_t offset_size;
};

bool pm_split_is_skeleton(Dwarf_Die *unit);
/** Opens the rest of @skeleton, a unit of @own. A missing one is no error, but gets a note. */
struct pm_error *pm_split_unit_init(struct pm_split_unit *unit, struct pm_split_places *places,
				    const struct pm_dwarf_sections *own, Dwarf_Die *skeleton);
void pm_split_unit_fini(struct pm_split_unit *unit);

#endif
