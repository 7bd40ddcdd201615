/* Processor architectures, as recordings and binaries name them. */
#ifndef PM_BASE_ARCHITECTURE_H
#define PM_BASE_ARCHITECTURE_H

#include "base/macros.h"

enum pm_architecture {
	PM_ARCH_UNKNOWN,
	PM_ARCH_X86_64,
	PM_ARCH_I386,
	PM_ARCH_AARCH64,
	PM_ARCH_ARM,
	PM_ARCH_RISCV,
	PM_ARCH_POWERPC,
	PM_ARCH_S390,
};

/** From the machine field of uname(2), such as "x86_64" or "armv7l". */
enum pm_architecture pm_architecture_from_name(const char *name);
/** From an ELF header's e_machine. */
enum pm_architecture pm_architecture_from_elf(unsigned machine);
const char *pm_architecture_name(enum pm_architecture architecture);

#endif
