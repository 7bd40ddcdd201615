/* Encodes the locations of a profile.proto, in pieces that threads can make independently. */
#ifndef PM_FORMAT_PPROF_WRITE_LOCATIONS_H
#define PM_FORMAT_PPROF_WRITE_LOCATIONS_H

#include "base/buffer.h"
#include "base/ranking.h"
#include "profile/stacks.h"

/** The writer fills it in. The ids are those in the file. */
struct pm_pprof_locations {
	const struct pm_stack_profile *profile;
	const struct pm_ranking *order;	  /* a location's id is its rank plus one */
	PM_VECTOR(uint32_t) mapping_ids;  /* by module; 0 for one that is not written */
	PM_VECTOR(uint32_t) function_ids; /* by function */
};

size_t pm_pprof_locations_piece_count(const struct pm_pprof_locations *locations);
void pm_pprof_locations_put(const struct pm_pprof_locations *locations, size_t piece,
			    struct pm_buffer *out);
void pm_pprof_locations_fini(struct pm_pprof_locations *locations);

#endif
