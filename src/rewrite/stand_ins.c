#include "rewrite/stand_ins.h"

#include "object/kernel/addresses.h"

/* A symbol list has no sizes. */
#define FUNCTION_BYTES (64 * PM_KIB)

static struct pm_error *add(struct pm_stand_ins *stand_ins, const struct pm_module *real,
			    const char *name)
{
	const struct pm_module module = { .path = name,
					  .kind = PM_MODULE_KERNEL_CODE,
					  .is_guest = real->is_guest,
					  .base_vaddr = PM_MOVED_MODULES_VADDR,
					  .end_offset = FUNCTION_BYTES };
	struct pm_module *kept = pm_arena_copy(&stand_ins->arena, &module, sizeof(module));
	PM_TRY_ALLOC(kept);
	return PM_VECTOR_PUSH(&stand_ins->modules, kept);
}

struct pm_error *pm_stand_ins_replace(struct pm_stand_ins *stand_ins, struct pm_binaries *binaries,
				      const struct pm_module **module, uint64_t *offset)
{
	const struct pm_frame frame = { .module = PM_MOVE(*module), .offset = *offset };
	struct pm_inline_stack found;
	stand_ins->namer.binaries = binaries;
	PM_TRY(pm_namer_name(&stand_ins->namer, &frame, PM_DETAIL_NONE, &found));
	if (!found.frames->name)
		return NULL;
	uint32_t id;
	PM_TRY(pm_interner_add_string(&stand_ins->names, found.frames->system_name, &id));
	if (id == stand_ins->modules.count)
		PM_TRY(add(stand_ins, frame.module, pm_interner_string(&stand_ins->names, id)));
	*module = stand_ins->modules.items[id];
	*offset = PM_MIN(found.distance, FUNCTION_BYTES - 1);
	return NULL;
}

void pm_stand_ins_fini(struct pm_stand_ins *stand_ins)
{
	pm_namer_fini(&stand_ins->namer);
	pm_interner_fini(&stand_ins->names);
	PM_VECTOR_FINI(&stand_ins->modules);
	pm_arena_fini(&stand_ins->arena);
}
