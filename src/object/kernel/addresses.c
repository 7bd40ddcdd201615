#include "object/kernel/addresses.h"
#include "base/text.h"

#include <zlib.h>

/* No image lies here, and pprof wants one above the address at which vmlinux is linked. */
#define MOVED_IMAGE_VADDR UINT64_C(0xffffffffe0000000)
#define IMAGE_BYTES (256 * PM_MIB)
#define MODULE_BYTES (64 * PM_MIB)
#define SMALLEST_PAGE_BYTES 4096

bool pm_address_may_be_kernels(enum pm_architecture architecture, uint64_t vaddr)
{
	switch (architecture) {
	case PM_ARCH_AARCH64:
		return (vaddr >> 55) & 1; /* the byte above is a tag, in programs too */
	case PM_ARCH_I386:
	case PM_ARCH_ARM:
		return vaddr > INT32_MAX;
	default:
		return vaddr > INT64_MAX;
	}
}

uint64_t pm_kernel_safe_offset(const struct pm_module *module, uint64_t offset)
{
	if (!module || !pm_module_is_kernel(module))
		return offset;
	return PM_MIN(offset, module->kind == PM_MODULE_KERNEL ? IMAGE_BYTES : MODULE_BYTES);
}

/** It depends on the name alone, so profiles from any number of boots agree. */
static uint64_t moved_base(const struct pm_module *module)
{
	if (module->kind != PM_MODULE_KERNEL) {
		uint64_t hash = crc32_z(0, (const Bytef *)module->path, strlen(module->path));
		return PM_MOVED_MODULES_VADDR +
		       hash % (PM_MOVED_MODULES_BYTES / MODULE_BYTES) * MODULE_BYTES;
	}
	/* Randomization moves whole pages, and pprof checks the rest against vmlinux. */
	uint64_t vaddr = MOVED_IMAGE_VADDR + module->base_vaddr % SMALLEST_PAGE_BYTES;
	return module->base_vaddr > UINT32_MAX ? vaddr : (uint32_t)vaddr;
}

struct pm_module pm_kernel_moved(const struct pm_module *module)
{
	struct pm_module moved = *module;
	if (!pm_module_is_kernel(module))
		return moved;
	moved.base_vaddr = module->base_vaddr ? moved_base(module) : 0;
	/* perf may end the image where the modules begin, which tells how far away they are. */
	if (module->kind == PM_MODULE_KERNEL && module->end_offset)
		moved.end_offset = IMAGE_BYTES;
	moved.end_offset = pm_kernel_safe_offset(module, moved.end_offset);
	if (moved.start_offset >= moved.end_offset)
		moved.start_offset = 0;
	return moved;
}

const char *pm_kernel_reference_symbol(const struct pm_module *module)
{
	const char *bracket = strrchr(module->path, ']');
	if (bracket && bracket[1])
		return bracket + 1;
	return pm_text_ends_with(module->path, "_stext]") ? "_stext" : "_text";
}
