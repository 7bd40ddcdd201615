/* Turns frames into the location ids of a stack profile that several workers fill. */
#ifndef PM_PIPELINE_LOCATIONS_H
#define PM_PIPELINE_LOCATIONS_H

#include "pipeline/offset_ids.h"
#include "pipeline/shared_ids.h"
#include "profile/stacks.h"
#include "resolve/frame.h"
#include "resolve/namer.h"

#include <pthread.h>

#define PM_LOCATION_CACHE_BITS 16

/** Shared by the workers of one recording. */
struct pm_shared_profile {
	pthread_mutex_t lock; /* for all of the profile but its rows of stacks */
	struct pm_stack_profile *profile;
	struct pm_binaries *binaries;
	bool has_many_workers;
	struct pm_shared_ids ids;		 /* used if it has */
	PM_VECTOR(struct pm_module_use) modules; /* by the recording's module index */
	PM_VECTOR(struct pm_frame) first_frames; /* one in each of the first files used */
};

struct pm_cached_location {
	const void *owner; /* the frame's named code or module; NULL in a free slot */
	uint64_t offset;
	uint32_t id;
};

/** Most frames are the same few call sites. A table of their own keeps them in the CPU's cache. */
struct pm_module_ids {
	struct pm_offset_ids callers;
	struct pm_offset_ids leaves;
};

/** One for each worker: set `shared` and zero the rest. */
struct pm_locations {
	struct pm_shared_profile *shared;
	struct pm_namer namer;
	PM_VECTOR(struct pm_module_ids) known; /* by the recording's module index */
	size_t known_count;
	size_t misses;
	/* For the other frames: named code, no mapping, or a large offset. */
	struct pm_cached_location cache[1 << PM_LOCATION_CACHE_BITS];
};

void pm_locations_prefetch_leaf(const struct pm_locations *locations, const struct pm_frame *frame);
/** For the innermost frame that is kept, which @is_sampled unless the kernel's were dropped. */
struct pm_error *pm_locations_of_leaf(struct pm_locations *locations, const struct pm_frame *frame,
				      bool is_sampled, uint32_t *out);
struct pm_error *pm_locations_of_callers(struct pm_locations *locations,
					 const struct pm_frame *frames, size_t count,
					 uint32_t *out_ids);
void pm_locations_fini(struct pm_locations *locations);

/** Whether some frame lay in the recording's module @index, and if so its id in the profile. */
bool pm_shared_profile_uses(const struct pm_shared_profile *shared, uint32_t index, uint32_t *out);
/** Gives the modules that were used their address ranges, once those are final. */
struct pm_error *pm_shared_profile_settle(struct pm_shared_profile *shared);

#endif
