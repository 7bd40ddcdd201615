/*
 * Branch profiles kept apart by event, and by whether they have branch stacks. Adding those up can
 * be refused, depending on the order, so a digest leaves it to the conversion that needs it.
 * All zeros is an empty set.
 */
#ifndef PM_PROFILE_BRANCH_SET_H
#define PM_PROFILE_BRANCH_SET_H

#include "profile/branches.h"

struct pm_branch_set {
	PM_VECTOR(struct pm_branch_profile) parts;
};

/** Adds @weight times @profile to the part of its kind. An empty one adds nothing. */
struct pm_error *pm_branch_set_add(struct pm_branch_set *set,
				   const struct pm_branch_profile *profile, uint64_t weight);
/** Drops the counts that have neither end in the binary with @build_id. */
struct pm_error *pm_branch_set_keep_binary(struct pm_branch_set *set,
					   const struct pm_build_id *build_id);
/** Sorts each part, and the parts: those with branch stacks first, then by event. */
struct pm_error *pm_branch_set_sort(struct pm_branch_set *set);
void pm_branch_set_fini(struct pm_branch_set *set);

#endif
