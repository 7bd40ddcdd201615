#include "machine/pins.h"

#include "base/text.h"

#include <inttypes.h>

#define NAME_START "[file "

void pm_pin_put_name(const struct pm_module *module, struct pm_buffer *out)
{
	/* A 32-bit process has another vDSO of the same name, and maps it below 4 GiB. */
	bool is_small_vdso = module->kind == PM_MODULE_VDSO && module->base_vaddr <= UINT32_MAX;
	pm_buffer_printf(out, NAME_START "%" PRIu32 ":%" PRIu32 ":%" PRIu64 ":%" PRIu64 "]%s",
			 module->device_major, module->device_minor, module->inode,
			 module->inode_generation, is_small_vdso ? "[vdso32]" : module->path);
}

bool pm_pin_has_name(const struct pm_build_id_entry *entry)
{
	return pm_text_starts_with(entry->path, NAME_START);
}

void pm_pin_pack(struct pm_packer *section, const struct pm_module *module,
		 const struct pm_build_id *id)
{
	PM_SCOPED(pm_buffer) name = { 0 };
	pm_pin_put_name(module, &name);
	const struct pm_build_id_entry entry = {
		.path = pm_buffer_string(&name),
		.id = *id,
		.machine_pid = module->is_guest ? (int32_t)module->machine_pid : -1,
		.mode = module->is_guest ? PM_MODE_GUEST_USER : PM_MODE_USER,
	};
	section->bytes.failed |= name.failed;
	pm_pack_build_id(section, &entry);
}
