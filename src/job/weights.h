/* What a stack weighs in outputs that have one number for it: its samples, or their periods. */
#ifndef PM_JOB_WEIGHTS_H
#define PM_JOB_WEIGHTS_H

#include "job/job.h"
#include "profile/stacks.h"

#define PM_WEIGHT_FLAG                                                               \
	{ "weight", 0, "samples|period",                                             \
	  "what a stack's count is (default: period if periods vary, else samples)", \
	  PM_AS_KEYWORD(pm_weighing, sums_periods, pm_weights) }

/** Start from a copy of the options, and show it each event that the output holds. */
struct pm_weighing {
	bool sums_periods;
	uint64_t period; /* of every sample of the event shown last; 0 if they vary */
};

PM_DECLARE_OPTIONS(pm_weighing);
extern const struct pm_keyword pm_weights[];

/** The profile's main event. Unlike events are never added, so a note names those left out. */
uint32_t pm_job_single_event(const struct pm_job *job, const struct pm_stack_profile *profile);
/** Turns to periods if those of @event vary, since samples then stand for unlike amounts. */
void pm_job_weigh_event(const struct pm_job *job, const struct pm_stack_profile *profile,
			uint32_t event, struct pm_weighing *weighing);
/** Notes periods of @profile that cannot be true. */
struct pm_error *pm_job_check_periods(const struct pm_job *job,
				      const struct pm_stack_profile *profile);

#endif
