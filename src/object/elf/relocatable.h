/* Kernel modules, which are unlinked objects: where their sections go, and their relocations. */
#ifndef PM_OBJECT_ELF_RELOCATABLE_H
#define PM_OBJECT_ELF_RELOCATABLE_H

#include "object/elf/file.h"

/* The address that we give a module's first byte. DWARF takes zero for discarded code. */
#define PM_RELOCATABLE_BASE UINT64_C(0x10000000)

/** Gives the sections addresses; the code that stays loaded lies as the kernel lays it out. */
void pm_relocatable_lay_out(struct pm_elf_file *file);
/** Whether @section is debug info that means nothing until it is relocated. */
bool pm_relocatable_is_needed(const struct pm_elf_file *file, const struct pm_elf_section *section);
/** Relocates @bytes, a copy of @section. */
struct pm_error *pm_relocatable_apply(const struct pm_elf_file *file,
				      const struct pm_elf_section *section, uint8_t *bytes,
				      size_t size);

#endif
