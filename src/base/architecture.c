#include "base/architecture.h"

#include <elf.h>
#include <fnmatch.h>

static const struct {
	const char *pattern;
	unsigned elf_machine;
	enum pm_architecture architecture;
	const char *name;
} known[] = {
	{ "x86_64", EM_X86_64, PM_ARCH_X86_64, "x86_64" },
	{ "amd64", EM_X86_64, PM_ARCH_X86_64, "x86_64" },
	{ "i[3-6]86", EM_386, PM_ARCH_I386, "i386" },
	{ "x86", EM_386, PM_ARCH_I386, "i386" },
	{ "aarch64*", EM_AARCH64, PM_ARCH_AARCH64, "aarch64" },
	{ "arm64", EM_AARCH64, PM_ARCH_AARCH64, "aarch64" },
	{ "arm*", EM_ARM, PM_ARCH_ARM, "arm" },
	{ "riscv*", EM_RISCV, PM_ARCH_RISCV, "riscv" },
	{ "ppc*", EM_PPC64, PM_ARCH_POWERPC, "powerpc" },
	{ "powerpc*", EM_PPC, PM_ARCH_POWERPC, "powerpc" },
	{ "s390*", EM_S390, PM_ARCH_S390, "s390x" },
};

enum pm_architecture pm_architecture_from_name(const char *name)
{
	for (size_t i = 0; i < PM_COUNTOF(known); i++) {
		if (fnmatch(known[i].pattern, name, 0) == 0)
			return known[i].architecture;
	}
	return PM_ARCH_UNKNOWN;
}

enum pm_architecture pm_architecture_from_elf(unsigned machine)
{
	for (size_t i = 0; i < PM_COUNTOF(known); i++) {
		if (known[i].elf_machine == machine)
			return known[i].architecture;
	}
	return PM_ARCH_UNKNOWN;
}

const char *pm_architecture_name(enum pm_architecture architecture)
{
	for (size_t i = 0; i < PM_COUNTOF(known); i++) {
		if (known[i].architecture == architecture)
			return known[i].name;
	}
	return "unknown";
}
