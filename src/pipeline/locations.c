#include "pipeline/locations.h"

#include "base/memory.h"
#include "base/parallel.h"
#include "object/kernel/addresses.h"
#include "profile/select.h"

#define MISSES_OF_A_BUSY_CACHE 32
/* A worker that knows this many offsets starts again, which bounds their tables to 8 MiB. */
#define MAX_KNOWN_OFFSETS (128 * 1024)
/* Their files are loaded early, and stay open from then on. */
#define MAX_FIRST_FRAMES 256

enum role { LEAF, INNERMOST_KEPT, CALLER };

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
	pm_binaries_give_back(binaries, found.binary);
	return NULL;
}

static struct pm_error *use_module(struct pm_shared_profile *shared, const struct pm_frame *frame,
				   struct pm_module_use *out)
{
	const struct pm_module *module = frame->module;
	if (module->index >= shared->modules.count)
		PM_TRY(PM_VECTOR_RESIZE(&shared->modules, module->index + 1));
	struct pm_module_use *use = &shared->modules.items[module->index];
	if (!use->recorded) {
		struct pm_module pinned;
		PM_TRY(pm_module_pin(shared->binaries, module, &pinned));
		PM_TRY(pm_stack_profile_module(shared->profile, &pinned, &use->id));
		PM_TRY(needs_naming_now(shared->binaries, module, &use->is_named_now));
		use->recorded = module;
		if (module->kind == PM_MODULE_FILE && shared->first_frames.count < MAX_FIRST_FRAMES)
			PM_TRY(PM_VECTOR_PUSH(&shared->first_frames, *frame));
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
		ranged = pm_kernel_moved(&ranged);
		PM_TRY(pm_stack_profile_module(shared->profile, &ranged, &use->id));
	}
	return NULL;
}

static struct pm_error *find_name(struct pm_locations *locations, const struct pm_frame *frame,
				  struct pm_inline_frame *out)
{
	struct pm_inline_stack stack;
	locations->namer.binaries = locations->shared->binaries;
	PM_TRY(pm_namer_name(&locations->namer, frame, PM_DETAIL_NONE, &stack));
	*out = *pm_outermost(&stack);
	return NULL;
}

static struct pm_error *give_name(struct pm_stack_profile *profile,
				  const struct pm_inline_frame *named, struct pm_location *location)
{
	struct pm_line line = { .line = named->line };
	PM_TRY(pm_stack_profile_function(profile, named->name, named->system_name, named->file, 0,
					 &line.function));
	return pm_stack_profile_line_list(profile, &line, 1, &location->given_lines);
}

static struct pm_error *add_locked(struct pm_locations *locations, const struct pm_frame *frame,
				   uint64_t offset, struct pm_inline_frame *named, uint32_t *out)
{
	struct pm_stack_profile *profile = locations->shared->profile;
	struct pm_location location = { .offset = offset };
	if (frame->code) {
		PM_TRY(pm_stack_profile_module(profile, frame->code->module, &location.module));
	} else if (frame->module) {
		struct pm_module_use use;
		PM_TRY(use_module(locations->shared, frame, &use));
		if (use.is_named_now && !pm_module_is_kernel(frame->module))
			PM_TRY(find_name(locations, frame, named));
		location.module = use.id;
		location.offset = pm_kernel_safe_offset(frame->module, offset);
	} else {
		PM_TRY(pm_stack_profile_module(profile, &pm_unmapped_module, &location.module));
	}
	if (named->name)
		PM_TRY(give_name(profile, named, &location));
	return pm_stack_profile_location(profile, &location, out);
}

static struct pm_error *add(struct pm_locations *locations, const struct pm_frame *frame,
			    uint64_t offset, uint32_t *out)
{
	struct pm_shared_profile *shared = locations->shared;
	const void *owner = frame->code ? (const void *)frame->code : frame->module;
	uint64_t key = frame->code ? offset - frame->code->start_vaddr : offset;
	bool is_shared = owner && shared->has_many_workers;
	if (is_shared && pm_shared_ids_find(&shared->ids, owner, key, out))
		return NULL;
	struct pm_inline_frame named = { 0 };
	if (frame->code || (frame->module && pm_module_is_kernel(frame->module)))
		PM_TRY(find_name(locations, frame, &named));
	pm_parallel_lock(&shared->lock);
	struct pm_error *error = add_locked(locations, frame, offset, &named, out);
	if (!error && is_shared)
		error = pm_shared_ids_add(&shared->ids, owner, key, *out);
	pthread_mutex_unlock(&shared->lock);
	return error;
}

/**
 * An address in no mapping is kept only for the leaf. Further up it is whatever lay on the stack,
 * which is private, and would make each such stack a distinct one. The kernel's are private too.
 */
static struct pm_error *find_other(struct pm_locations *locations, const struct pm_frame *frame,
				   bool is_leaf, uint32_t *out)
{
	const void *owner = frame->module;
	uint64_t offset = frame->offset;
	if (frame->code) {
		owner = frame->code;
		offset = frame->vaddr - frame->is_return_address;
	} else if (!owner) {
		owner = locations;
		if (!is_leaf)
			offset = 0;
		else if (pm_mode_is_kernel(frame->mode) || offset > PM_LOWEST_KERNEL_VADDR)
			offset = PM_LOWEST_KERNEL_VADDR;
	}
	uint64_t hash = (offset + ((uintptr_t)owner << 16)) * UINT64_C(0x9e3779b97f4a7c15);
	struct pm_cached_location *slot = &locations->cache[hash >> (64 - PM_LOCATION_CACHE_BITS)];
	if (slot->owner != owner || slot->offset != offset) {
		if (++locations->misses == MISSES_OF_A_BUSY_CACHE)
			pm_memory_populate(locations->cache, sizeof(locations->cache));
		PM_TRY(add(locations, frame, offset, &slot->id));
		slot->owner = owner;
		slot->offset = offset;
	}
	*out = slot->id;
	return NULL;
}

static void forget_offsets(struct pm_locations *locations)
{
	PM_VECTOR_EACH(known, &locations->known) {
		pm_offset_ids_fini(&known->callers);
		pm_offset_ids_fini(&known->leaves);
	}
	locations->known_count = 0;
}

__attribute__((noinline)) static struct pm_error *
learn(struct pm_locations *locations, const struct pm_frame *frame, enum role role, uint32_t *out)
{
	if (frame->code || !frame->module || frame->offset > UINT32_MAX)
		return find_other(locations, frame, role == LEAF, out);
	PM_TRY(add(locations, frame, frame->offset, out));
	if (frame->module->index >= locations->known.count)
		PM_TRY(PM_VECTOR_RESIZE(&locations->known, frame->module->index + 1));
	if (++locations->known_count == MAX_KNOWN_OFFSETS)
		forget_offsets(locations);
	struct pm_module_ids *known = &locations->known.items[frame->module->index];
	return pm_offset_ids_add(role == CALLER ? &known->callers : &known->leaves,
				 (uint32_t)frame->offset, *out);
}

static inline const struct pm_module_ids *known_for(const struct pm_locations *locations,
						    const struct pm_frame *frame)
{
	static const struct pm_module_ids none = { 0 };
	const struct pm_module *module = frame->module;
	bool has_any = module && !frame->code && module->index < locations->known.count;
	return PM_LIKELY(has_any) ? &locations->known.items[module->index] : &none;
}

void pm_locations_prefetch_leaf(const struct pm_locations *locations, const struct pm_frame *frame)
{
	pm_offset_ids_prefetch(&known_for(locations, frame)->leaves, frame->offset);
}

struct pm_error *pm_locations_of_leaf(struct pm_locations *locations, const struct pm_frame *frame,
				      bool is_sampled, uint32_t *out)
{
	if (pm_offset_ids_find(&known_for(locations, frame)->leaves, frame->offset, out))
		return NULL;
	return learn(locations, frame, is_sampled ? LEAF : INNERMOST_KEPT, out);
}

struct pm_error *pm_locations_of_callers(struct pm_locations *locations,
					 const struct pm_frame *frames, size_t count,
					 uint32_t *out_ids)
{
	for (const struct pm_frame *frame = frames, *end = frames + count; frame < end;) {
		/* Copies, as the stores of ids could change the originals for all the compiler
		 * knows. */
		const struct pm_module *module = frame->module;
		const struct pm_offset_ids callers = known_for(locations, frame)->callers;
		if (!pm_offset_ids_find(&callers, frame->offset, out_ids)) {
			PM_TRY(learn(locations, frame++, CALLER, out_ids++));
			continue;
		}
		do {
			frame++;
			out_ids++;
		} while (frame < end && frame->module == module && !frame->code &&
			 pm_offset_ids_find_at_home(&callers, frame->offset, out_ids));
	}
	return NULL;
}

void pm_locations_fini(struct pm_locations *locations)
{
	forget_offsets(locations);
	PM_VECTOR_FINI(&locations->known);
	pm_namer_fini(&locations->namer);
}
