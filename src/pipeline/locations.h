/* Turns frames into the location ids of a stack profile that several workers fill. */
#ifndef PM_PIPELINE_LOCATIONS_H
#define PM_PIPELINE_LOCATIONS_H

#include "base/hash.h"
#include "profile/stacks.h"
#include "resolve/frame.h"
#include "resolve/symbolizer.h"

#include <pthread.h>

#define PM_LOCATION_CACHE_BITS 16

/** Shared by the workers of one recording. */
struct pm_shared_profile {
	pthread_mutex_t lock; /* for the rest */
	struct pm_stack_profile *profile;
	struct pm_binaries *binaries;
	PM_VECTOR(struct pm_module_use) modules; /* by the recording's module index */
};

struct pm_cached_location {
	const void *owner; /* the frame's named code or module; NULL in a free slot */
	uint64_t offset;
	uint32_t id;
};

/** One for each worker: set `shared` and zero the rest. */
struct pm_locations {
	struct pm_shared_profile *shared;
	struct pm_symbolizer *symbolizer;
	struct pm_cached_location cache[1 << PM_LOCATION_CACHE_BITS];
};

struct pm_error *pm_locations_add(struct pm_locations *locations, const struct pm_frame *frame,
				  uint64_t offset, uint32_t *out);
void pm_locations_fini(struct pm_locations *locations);

/**
 * An address in no mapping is kept only for the leaf. Further up it is whatever lay on the stack,
 * which is private, and would make each such stack a distinct one.
 */
static inline struct pm_error *pm_locations_find(struct pm_locations *locations,
						 const struct pm_frame *frame, bool is_leaf,
						 uint32_t *out)
{
	const void *owner = frame->module;
	uint64_t offset = frame->offset;
	if (PM_UNLIKELY(frame->code)) {
		owner = frame->code;
		offset = frame->vaddr - frame->is_return_address;
	} else if (PM_UNLIKELY(!owner)) {
		owner = locations;
		offset = is_leaf ? offset : 0;
	}
	uint64_t hash = (offset + ((uintptr_t)owner << 16)) * UINT64_C(0x9e3779b97f4a7c15);
	struct pm_cached_location *slot = &locations->cache[hash >> (64 - PM_LOCATION_CACHE_BITS)];
	if (PM_UNLIKELY(slot->owner != owner || slot->offset != offset)) {
		PM_TRY(pm_locations_add(locations, frame, offset, &slot->id));
		slot->owner = owner;
		slot->offset = offset;
	}
	*out = slot->id;
	return NULL;
}

/** Whether some frame lay in the recording's module @index, and if so its id in the profile. */
bool pm_shared_profile_uses(const struct pm_shared_profile *shared, uint32_t index, uint32_t *out);
/** Gives the modules that were used their address ranges, once those are final. */
struct pm_error *pm_shared_profile_settle(struct pm_shared_profile *shared);
void pm_shared_profile_fini(struct pm_shared_profile *shared);

#endif
