/* For each function of a profile, finding the same function in a build, and where its lines went.
 */
#ifndef PM_PGO_COUNTERPARTS_H
#define PM_PGO_COUNTERPARTS_H

#include "pgo/line_alignment.h"

struct pm_counterpart {
	uint32_t function;   /* in the build, or PM_NO_FUNCTION */
	bool is_renamed;     /* the hash in its name has changed */
	bool is_folded_away; /* it is absent, but only because the optimizer left nothing of it */
};

/** The caller fills in the first part. The shapes are borrowed. */
struct pm_counterparts {
	struct pm_shapes *profile;
	struct pm_shapes *build;
	struct pm_shapes *old_build; /* that the profile was made from; may be NULL */

	PM_VECTOR(struct pm_counterpart) list; /* by function of the profile */
	struct pm_map moves;		       /* new offsets, by function and offset */
};

struct pm_error *pm_counterparts_find(struct pm_counterparts *counterparts);
void pm_counterparts_fini(struct pm_counterparts *counterparts);

/** The offset that a line of the profile has in the build, or PM_LINE_IS_GONE. */
uint32_t pm_counterparts_line(const struct pm_counterparts *counterparts, uint32_t function,
			      uint32_t offset);

#endif
