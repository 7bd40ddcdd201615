/* Split DWARF: the rest of a skeleton unit, from its .dwo file or from the binary's .dwp. */
#ifndef PM_OBJECT_DWARF_SPLIT_H
#define PM_OBJECT_DWARF_SPLIT_H

#include "object/dwarf/values.h"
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

bool pm_split_is_skeleton(Dwarf_Die *unit);
/** Opens the rest of @skeleton, a unit of @own. A missing one is no error, but gets a note. */
struct pm_error *pm_split_unit_init(struct pm_split_unit *unit, struct pm_split_places *places,
				    const struct pm_dwarf_sections *own, Dwarf_Die *skeleton);
void pm_split_unit_fini(struct pm_split_unit *unit);

#endif
