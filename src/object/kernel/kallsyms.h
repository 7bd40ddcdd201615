/* A kernel's symbol list, in the format of /proc/kallsyms and System.map. Any thread may read. */
#ifndef PM_OBJECT_KERNEL_KALLSYMS_H
#define PM_OBJECT_KERNEL_KALLSYMS_H

#include "base/error.h"

struct pm_kernel_symbol {
	uint64_t vaddr;
	const char *name;
	uint32_t owner; /* 0 for the kernel itself, else a number for each module */
	uint32_t line;
	bool is_code;
};

struct pm_kallsyms;

struct pm_error *pm_kallsyms_open(const char *path, struct pm_kallsyms **out);
void pm_kallsyms_close(struct pm_kallsyms *list);
PM_DEFINE_AUTO(pm_kallsyms, pm_kallsyms_close)

/** Every address in it is zero, which is what the kernel shows to users it does not trust. */
bool pm_kallsyms_is_hidden(const struct pm_kallsyms *list);
/** The address of a symbol of the kernel itself. */
bool pm_kallsyms_value(const struct pm_kallsyms *list, const char *name, uint64_t *out_vaddr);
/** The first function of the module @name, or NULL. */
const struct pm_kernel_symbol *pm_kallsyms_module(const struct pm_kallsyms *list, const char *name);
/** The function that holds @vaddr, or NULL. */
const struct pm_kernel_symbol *pm_kallsyms_find(const struct pm_kallsyms *list, uint64_t vaddr);

#endif
