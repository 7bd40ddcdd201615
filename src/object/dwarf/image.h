/*
 * A whole ELF file in memory that has nothing but plain DWARF sections, for elf_memory(). libdw is
 * shown this and never the real file. So it expands and opens nothing by itself, threads can each
 * have a handle over the same bytes, and a unit can be cut out of a package.
 */
#ifndef PM_OBJECT_DWARF_IMAGE_H
#define PM_OBJECT_DWARF_IMAGE_H

#include "object/dwarf/sections.h"

enum pm_dwarf_storage {
	PM_DWARF_IN_PLACE, /* it starts in the file's spare bytes, and nothing was copied */
	PM_DWARF_IN_MEMORY,
	PM_DWARF_IN_SCRATCH, /* a mapped scratch file, of which only the parts in use take memory */
};

/** Any thread may read one. All zeros is an empty one. */
struct pm_dwarf_image {
	struct pm_dwarf_sections sections; /* they lie within `bytes` */
	uint8_t *bytes;
	size_t size;
	enum pm_dwarf_storage storage;
};

/** The debug info of @file, which must outlive the image and can have only one. */
struct pm_error *pm_dwarf_image_load(struct pm_dwarf_image *image, const struct pm_elf_file *file);
/** An image of a copy of @sections. */
struct pm_error *pm_dwarf_image_copy(struct pm_dwarf_image *image,
				     const struct pm_dwarf_sections *sections);
/** Says that a part of @section, which stays valid, will not be read again soon. */
void pm_dwarf_image_let_go(const struct pm_dwarf_image *image, enum pm_dwarf_section section,
			   uint64_t offset, uint64_t size);
void pm_dwarf_image_fini(struct pm_dwarf_image *image);

#endif
