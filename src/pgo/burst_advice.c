#include "pgo/burst_advice.h"

#include "pipeline/burst_review.h"

struct pm_error *pm_target_review_bursts(const struct pm_pgo *pgo, struct pm_target *target)
{
	const struct pm_branch_profile *branches = &pgo->branches;
	PM_SCOPED(pm_burst_review) review = { 0 };
	PM_TRY(pm_burst_review_init(&review, branches, target->modules, NULL));
	/* Only a warning is worth the search for other binaries. */
	if (review.skew) {
		PM_SCOPED(pm_burst_review) named = { 0 };
		PM_TRY(pm_burst_review_init(&named, branches, target->modules, pgo->binaries));
		pm_notes_add(pgo->notes, PM_NOTE_WARNING, "the profile of %s is skewed: %s",
			     target->name, named.skew);
	}
	target->is_skewed = review.skew;
	/* The other samples, such as the hardware's, are all independent. */
	double computed = PM_MIN(pm_share_of(review.totals.of[PM_FACT_SAMPLES], pgo->samples), 1.0);
	target->dependent_share = computed * (1 - review.independence);
	return NULL;
}
