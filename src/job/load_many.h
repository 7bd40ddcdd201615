/*
 * Adds a job's inputs up. A large input keeps all threads busy by itself. Small ones cannot, so
 * those that follow one another are read side by side.
 */
#ifndef PM_JOB_LOAD_MANY_H
#define PM_JOB_LOAD_MANY_H

#include "job/input_kind.h"
#include "profile/branch_set.h"

/** What inputs add up to, in any order unless it has a timeline. */
struct pm_input_sum {
	struct pm_stack_profile *stacks;
	struct pm_branch_set *branches; /* may be NULL */
};

/** May run on several threads at once, each with a sum of its own. */
typedef struct pm_error *pm_input_adder(const struct pm_job *job,
					const struct pm_weighted_input *listed,
					struct pm_input_sum sum);

/** The error is that of the first input that fails. */
struct pm_error *pm_job_add_inputs(const struct pm_job *job, pm_input_adder *add,
				   struct pm_input_sum sum);

#endif
