#include "pipeline/locations.h"

struct pm_module_use {
	const struct pm_module *recorded; /* NULL until it is used */
	uint32_t id;
	bool is_named_now;
};

/** Whether its names come from the recording or its host, and cannot be looked up later. */
static struct pm_error *needs_naming_now(struct pm_binaries *binaries,
					 const struct pm_module *module, bool *out)
{
	*out = pm_module_is_kernel(module) || module->kind == PM_MODULE_VDSO;
	if (*out || !module->origin->simpleperf_files)
		return NULL;
	struct pm_found_binary found;
	PM_TRY(pm_binaries_find(binaries, module, &found));
	*out = !found.binary;
	return NULL;
}

static struct pm_error *use_module(struct pm_shared_profile *shared, const struct pm_module *module,
				   struct pm_module_use *out)
{
	if (module->index >= shared->modules.count)
		PM_TRY(PM_VECTOR_RESIZE(&shared->modules, module->index + 1));
	struct pm_module_use *use = &shared->modules.items[module->index];
	if (!use->recorded) {
		struct pm_module pinned;
		PM_TRY(pm_module_pin(shared->binaries, module, &pinned));
		PM_TRY(pm_stack_profile_module(shared->profile, &pinned, &use->id));
		PM_TRY(needs_naming_now(shared->binaries, module, &use->is_named_now));
		use->recorded = module;
	}
	*out = *use;
	return NULL;
}

bool pm_shared_profile_uses(const struct pm_shared_profile *shared, uint32_t index, uint32_t *out)
{
	if (index >= shared->modules.count || !shared->modules.items[index].recorded)
		return false;
	*out = shared->modules.items[index].id;
	return true;
}

struct pm_error *pm_shared_profile_settle(struct pm_shared_profile *shared)
{
	PM_VECTOR_EACH(use, &shared->modules) {
		if (!use->recorded)
			continue;
		struct pm_module ranged = *pm_stack_profile_module_at(shared->profile, use->id);
		ranged.base_vaddr = use->recorded->base_vaddr;
		ranged.start_offset = use->recorded->start_offset;
		ranged.end_offset = use->recorded->end_offset;
		PM_TRY(pm_stack_profile_module(shared->profile, &ranged, &use->id));
	}
	return NULL;
}

void pm_shared_profile_fini(struct pm_shared_profile *shared)
{
	PM_VECTOR_FINI(&shared->modules);
}

static struct pm_error *give_name(struct pm_stack_profile *profile, const char *name,
				  const char *system_name, struct pm_location *location)
{
	struct pm_line line = { 0 };
	PM_TRY(pm_stack_profile_function(profile, name, system_name, "", 0, &line.function));
	return pm_stack_profile_line_list(profile, &line, 1, &location->given_lines);
}

static struct pm_error *describe_mapped(struct pm_locations *locations,
					const struct pm_module *module,
					struct pm_location *location)
{
	struct pm_shared_profile *shared = locations->shared;
	struct pm_module_use use;
	PM_TRY(use_module(shared, module, &use));
	location->module = use.id;
	if (!use.is_named_now)
		return NULL;
	if (!locations->symbolizer)
		PM_TRY(pm_symbolizer_new(shared->binaries, &locations->symbolizer));
	struct pm_name name;
	PM_TRY(pm_symbolizer_name(locations->symbolizer, module, location->offset, &name));
	return name.name ? give_name(shared->profile, name.name, name.system_name, location) : NULL;
}

static struct pm_error *add_locked(struct pm_locations *locations, const struct pm_frame *frame,
				   uint64_t offset, uint32_t *out)
{
	static const struct pm_module unmapped = { .path = "[unknown]",
						   .kind = PM_MODULE_UNMAPPED };
	struct pm_stack_profile *profile = locations->shared->profile;
	struct pm_location location = { .offset = offset };
	if (frame->code) {
		PM_TRY(pm_stack_profile_module(profile, frame->code->module, &location.module));
		PM_TRY(give_name(profile, frame->code->name, frame->code->name, &location));
	} else if (frame->module) {
		PM_TRY(describe_mapped(locations, frame->module, &location));
	} else {
		PM_TRY(pm_stack_profile_module(profile, &unmapped, &location.module));
	}
	return pm_stack_profile_location(profile, &location, out);
}

struct pm_error *pm_locations_add(struct pm_locations *locations, const struct pm_frame *frame,
				  uint64_t offset, uint32_t *out)
{
	pthread_mutex_lock(&locations->shared->lock);
	struct pm_error *error = add_locked(locations, frame, offset, out);
	pthread_mutex_unlock(&locations->shared->lock);
	return error;
}

void pm_locations_fini(struct pm_locations *locations)
{
	if (locations->symbolizer)
		pm_symbolizer_free(locations->symbolizer);
}
