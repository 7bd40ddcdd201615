#include "pipeline/locations.h"

#include "base/memory.h"

#define MISSES_OF_A_BUSY_CACHE 32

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

static inline size_t place_of(const void *owner, uint64_t offset, unsigned bits)
{
	return (offset + ((uintptr_t)owner << 16)) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits);
}

static inline struct pm_cached_location *slot_of(struct pm_locations *locations, const void *owner,
						 uint64_t offset)
{
	return &locations->cache[place_of(owner, offset, PM_LOCATION_CACHE_BITS)];
}

/**
 * An address in no mapping is kept only for the leaf. Further up it is whatever lay on the stack,
 * which is private, and would make each such stack a distinct one.
 */
__attribute__((noinline)) static struct pm_error *
find_any(struct pm_locations *locations, const struct pm_frame *frame, bool is_leaf, uint32_t *out)
{
	const void *owner = frame->module;
	uint64_t offset = frame->offset;
	if (frame->code) {
		owner = frame->code;
		offset = frame->vaddr - frame->is_return_address;
	} else if (!owner) {
		owner = locations;
		offset = is_leaf ? offset : 0;
	}
	struct pm_cached_location *slot = slot_of(locations, owner, offset);
	if (slot->owner != owner || slot->offset != offset) {
		if (++locations->misses == MISSES_OF_A_BUSY_CACHE)
			pm_memory_populate(locations->cache, sizeof(locations->cache));
		pthread_mutex_lock(&locations->shared->lock);
		struct pm_error *error = add_locked(locations, frame, offset, &slot->id);
		pthread_mutex_unlock(&locations->shared->lock);
		PM_TRY(error);
		slot->owner = owner;
		slot->offset = offset;
	}
	*out = slot->id;
	return NULL;
}

struct pm_error *pm_locations_of_stack(struct pm_locations *locations, const struct pm_stack *stack,
				       size_t first, uint32_t *out_ids)
{
	const struct pm_frame *frames = stack->frames + first;
	size_t depth = stack->depth - first;
	if (!depth)
		return NULL;
	/* The innermost frame is the rarest, so it comes last, once its slot has arrived. */
	__builtin_prefetch(slot_of(locations, frames->module, frames->offset));
	for (size_t i = 1; i < depth; i++) {
		const struct pm_frame *frame = &frames[i];
		struct pm_cached_caller *slot = &locations->callers[place_of(
			frame->module, frame->offset, PM_CALLER_CACHE_BITS)];
		if (PM_LIKELY(slot->module == frame->module && slot->offset == frame->offset &&
			      frame->module && !frame->code)) {
			out_ids[i] = slot->id;
			continue;
		}
		PM_TRY(find_any(locations, frame, false, &out_ids[i]));
		if (!frame->code && frame->offset <= UINT32_MAX)
			*slot = (struct pm_cached_caller){ frame->module, (uint32_t)frame->offset,
							   out_ids[i] };
	}
	return find_any(locations, frames, first == 0, out_ids);
}

void pm_locations_fini(struct pm_locations *locations)
{
	if (locations->symbolizer)
		pm_symbolizer_free(locations->symbolizer);
}
