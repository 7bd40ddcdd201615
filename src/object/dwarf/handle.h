/* libdw handles over an image, and small steps with libdw. */
#ifndef PM_OBJECT_DWARF_HANDLE_H
#define PM_OBJECT_DWARF_HANDLE_H

#include "object/dwarf/image.h"

#include <elfutils/libdw.h>

/** One thread uses a handle at a time. All zeros is a closed one. */
struct pm_dwarf_handle {
	Elf *elf;
	Dwarf *dwarf;
};

/** @image must outlive the handle. */
struct pm_error *pm_dwarf_handle_init(struct pm_dwarf_handle *handle,
				      const struct pm_dwarf_image *image);
void pm_dwarf_handle_fini(struct pm_dwarf_handle *handle);
/** The top entry of the unit that starts at @offset into .debug_info. */
bool pm_dwarf_unit_at(const struct pm_dwarf_handle *handle, uint64_t offset, Dwarf_Die *out);

bool pm_dwarf_number(Dwarf_Die *die, unsigned name, uint64_t *out);
/** The entry that the attribute @reference, which may be NULL, refers to. */
bool pm_dwarf_follow(const Dwarf_Attribute *reference, Dwarf_Die *out);
/** What libdw last complained of on this thread. */
struct pm_error *pm_dwarf_error(void);

/**
 * libdw exits or crashes when an allocation fails, so this comes before each piece of its work. It
 * may have to note @unit_count units on its way to one.
 */
struct pm_error *pm_dwarf_check_room(size_t unit_count);

#endif
