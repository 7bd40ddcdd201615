/* Tells builds apart where the linker gave them no build id. base/build_id.h has the layout. */
#ifndef PM_OBJECT_ELF_FINGERPRINT_H
#define PM_OBJECT_ELF_FINGERPRINT_H

#include "object/elf/file.h"

/** The build id, or else the fingerprint, for which it reads all code. Empty without code. */
struct pm_build_id pm_elf_file_id(const struct pm_elf_file *file);

#endif
