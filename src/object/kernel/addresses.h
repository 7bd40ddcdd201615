/*
 * Where a kernel lies in memory is a secret of its machine, as it defeats address randomization.
 * Outputs that people share therefore show the kernel at made-up addresses. Offsets stay true, so
 * symbols still apply.
 */
#ifndef PM_OBJECT_KERNEL_ADDRESSES_H
#define PM_OBJECT_KERNEL_ADDRESSES_H

#include "object/module/module.h"

/* The made-up place of modules and BPF programs. No architecture loads them there. */
#define PM_MOVED_MODULES_VADDR UINT64_C(0xff01000000000000)
#define PM_MOVED_MODULES_BYTES (UINT64_C(1) << 48)

/** For an address that lies in no known mapping. */
bool pm_address_may_be_kernels(enum pm_architecture architecture, uint64_t vaddr);

/**
 * Caps an offset into @module, which may be NULL, at a size that no kernel code reaches. A larger
 * offset gives an address away: old recorders let a mapping reach to the end of memory, and where
 * the kernel's base was hidden from the recorder, offsets are addresses.
 */
uint64_t pm_kernel_safe_offset(const struct pm_module *module, uint64_t offset);

/** A copy of @module. Kernel code gets a safe range and, unless its base is 0, a made-up one. */
struct pm_module pm_kernel_moved(const struct pm_module *module);

static inline bool pm_kernel_module_is_moved(const struct pm_module *module)
{
	return module->base_vaddr - PM_MOVED_MODULES_VADDR < PM_MOVED_MODULES_BYTES;
}

/** The symbol that offsets into a PM_MODULE_KERNEL count from. */
const char *pm_kernel_reference_symbol(const struct pm_module *module);

/** The recorder was not shown where the kernel lay. */
static inline bool pm_kernel_is_hidden(const struct pm_module *module)
{
	return module->kind == PM_MODULE_KERNEL && !module->base_vaddr && module->end_offset;
}

#endif
