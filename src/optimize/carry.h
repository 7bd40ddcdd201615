/* Profiles from production were made of an earlier build. This fits them to today's sources. */
#ifndef PM_OPTIMIZE_CARRY_H
#define PM_OPTIMIZE_CARRY_H

#include "optimize/candidate.h"

/**
 * Builds with debug info, and replaces @candidate's new profiles with ones that are carried over to
 * that build. Warns of what no longer fits. @recorded lists the binaries that the profiles are of.
 */
struct pm_error *pm_carry_profiles(struct pm_loop *loop, const struct pm_survey *recorded,
				   struct pm_candidate *candidate);

#endif
