#include "profile/modules.h"

#include "base/buffer.h"

const struct pm_module pm_unmapped_module = { .path = "[unknown]", .kind = PM_MODULE_UNMAPPED };

static bool has_range(const struct pm_module *module)
{
	return module->end_offset > module->start_offset;
}

static void widen(struct pm_module *kept, const struct pm_module *other)
{
	if (!has_range(other))
		return;
	bool is_first = !has_range(kept);
	kept->base_vaddr =
		is_first ? other->base_vaddr : PM_MIN(kept->base_vaddr, other->base_vaddr);
	kept->start_offset =
		is_first ? other->start_offset : PM_MIN(kept->start_offset, other->start_offset);
	kept->end_offset = PM_MAX(kept->end_offset, other->end_offset);
}

struct pm_error *pm_module_table_add(struct pm_module_table *table, const struct pm_module *module,
				     uint32_t *out)
{
	PM_SCOPED(pm_buffer) key = { 0 };
	pm_buffer_bytes(&key, module->path, strlen(module->path) + 1);
	pm_buffer_u8(&key, (uint8_t)module->kind);
	pm_buffer_u8(&key, module->is_guest);
	pm_buffer_u8(&key, module->is_path_stale);
	pm_buffer_bytes(&key, module->build_id.bytes, module->build_id.size);
	PM_TRY(pm_buffer_check(&key));
	PM_TRY(PM_VECTOR_RESERVE(&table->modules, table->modules.count + 1));
	uint32_t id;
	PM_TRY(pm_interner_add(&table->keys, key.data, key.size, &id));
	if (id == table->modules.count) {
		table->modules.items[table->modules.count++] = (struct pm_module){
			.path = pm_interner_string(&table->keys, id),
			.build_id = module->build_id,
			.kind = module->kind,
			.is_guest = module->is_guest,
			.is_path_stale = module->is_path_stale,
			.index = id,
		};
	}
	widen(&table->modules.items[id], module);
	*out = id;
	return NULL;
}

void pm_module_table_fini(struct pm_module_table *table)
{
	pm_interner_fini(&table->keys);
	PM_VECTOR_FINI(&table->modules);
}

int pm_module_compare(const struct pm_module *a, const struct pm_module *b)
{
	int order = PM_COMPARE(a->kind, b->kind);
	if (!order)
		order = strcmp(a->path, b->path);
	if (!order)
		order = memcmp(&a->build_id, &b->build_id, sizeof(a->build_id));
	if (!order)
		order = PM_COMPARE(a->is_guest, b->is_guest);
	return order ? order : PM_COMPARE(a->is_path_stale, b->is_path_stale);
}

struct pm_error *pm_module_pin(struct pm_binaries *binaries, const struct pm_module *module,
			       struct pm_module *out)
{
	struct pm_found_binary found = { 0 };
	PM_TRY(pm_binaries_find(binaries, module, &found));
	pm_binaries_give_back(binaries, found.binary);
	*out = (struct pm_module){
		.path = module->path,
		.build_id = found.id,
		.kind = module->kind,
		.is_guest = module->is_guest,
	};
	out->is_path_stale = found.match == PM_MATCH_WRONG_BUILD && !out->build_id.size;
	return NULL;
}

struct pm_error *pm_module_identify(struct pm_binaries *binaries, const struct pm_module *module,
				    struct pm_module *out)
{
	*out = *module;
	if (module->build_id.size || module->kind != PM_MODULE_FILE)
		return NULL;
	struct pm_identity identity;
	PM_TRY(pm_binaries_identify(binaries, module, &identity));
	if (!identity.is_guess && !identity.is_by_name)
		out->build_id = identity.id;
	out->is_path_stale = identity.is_refused;
	return NULL;
}
