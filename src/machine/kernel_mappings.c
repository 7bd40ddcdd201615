/* The kernel's image, its modules, and the code that it makes at run time. */
#include "base/text.h"
#include "machine/machine.h"

#define KSYMBOL_REMOVED 1

/** Maps @module, whose base and range are set. */
static struct pm_error *map_module(struct pm_machine *machine, struct pm_space **space,
				   struct pm_module module)
{
	module.is_guest = machine->is_guest;
	module.machine_pid = machine->machine_pid;
	module.pid = -1;
	const struct pm_module *added;
	PM_TRY(pm_catalog_module(&machine->context->catalog, &module, false, &added));
	if (module.kind == PM_MODULE_KERNEL)
		machine->kernel_image = added;
	return pm_space_map(
		space, &(struct pm_mapping){
			       .start_vaddr = module.base_vaddr + module.start_offset,
			       .end_vaddr = pm_saturating_add(module.base_vaddr, module.end_offset),
			       .offset = module.start_offset,
			       .module = added,
			       .is_executable = true,
		       });
}

/** The record's file offset is the run-time address of the symbol that its name ends in. */
static struct pm_module describe_image(const struct pm_mmap_record *mmap)
{
	uint64_t start = mmap->start_vaddr;
	uint64_t end = start || mmap->length ? pm_saturating_add(start, mmap->length) : UINT64_MAX;
	/* Old recorders wrote 0 or junk as the start; kptr_restrict makes the symbol's address 0.
	 */
	uint64_t base = mmap->file_off < end ? mmap->file_off : 0;
	return (struct pm_module){
		.path = mmap->path,
		.build_id = mmap->build_id,
		.kind = PM_MODULE_KERNEL,
		.base_vaddr = base,
		.start_offset = PM_MAX(start, base) - base,
		.end_offset = end - base,
	};
}

/** The image's length can reach over the modules, so it goes beneath whatever else is mapped. */
static struct pm_error *map_image(struct pm_machine *machine, const struct pm_mmap_record *mmap)
{
	struct pm_space *space = NULL;
	struct pm_error *error = map_module(machine, &space, describe_image(mmap));
	for (const struct pm_mapping *other = pm_space_next(machine->kernel, 0); other && !error;
	     other = pm_space_next(machine->kernel, other->end_vaddr)) {
		if (other->module->kind != PM_MODULE_KERNEL)
			error = pm_space_map(&space, other);
	}
	pm_space_release(machine->kernel);
	machine->kernel = space;
	return error;
}

/** x86 maps its system call entry a second time; the file offset is the first address. */
static struct pm_error *map_alias(struct pm_machine *machine, const struct pm_mmap_record *mmap)
{
	const struct pm_module *image = machine->kernel_image;
	if (!image)
		return NULL;
	return pm_space_map(&machine->kernel,
			    &(struct pm_mapping){
				    .start_vaddr = mmap->start_vaddr,
				    .end_vaddr = pm_saturating_add(mmap->start_vaddr, mmap->length),
				    .offset = mmap->file_off - image->base_vaddr,
				    .module = image,
				    .is_executable = true,
			    });
}

struct pm_error *pm_machine_map_kernel(struct pm_machine *machine,
				       const struct pm_mmap_record *mmap)
{
	if (pm_text_starts_with(mmap->path, "[kernel.kallsyms") ||
	    pm_text_starts_with(mmap->path, "[guest.kernel.kallsyms"))
		return map_image(machine, mmap);
	if (pm_text_equal(mmap->path, "__entry_SYSCALL_64_trampoline"))
		return map_alias(machine, mmap);
	const struct pm_module module = {
		.path = mmap->path,
		.build_id = mmap->build_id,
		.kind = PM_MODULE_KERNEL_MODULE,
		.base_vaddr = mmap->start_vaddr,
		.end_offset = mmap->length,
	};
	return map_module(machine, &machine->kernel, module);
}

struct pm_error *pm_machine_ksymbol(struct pm_machine *machine,
				    const struct pm_ksymbol_record *symbol)
{
	if (symbol->flags & KSYMBOL_REMOVED) {
		const struct pm_mapping *old = pm_space_find(machine->kernel, symbol->vaddr);
		if (!old || old->module->kind != PM_MODULE_KERNEL_CODE)
			return NULL;
		return pm_space_map(&machine->kernel,
				    &(struct pm_mapping){ old->start_vaddr, old->end_vaddr });
	}
	const struct pm_module module = {
		.path = symbol->name,
		.kind = PM_MODULE_KERNEL_CODE,
		.base_vaddr = symbol->vaddr,
		.end_offset = symbol->length,
	};
	return map_module(machine, &machine->kernel, module);
}
