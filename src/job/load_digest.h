/* Reading a digest as a job's settings say, and loading any inputs as a digest holds them. */
#ifndef PM_JOB_LOAD_DIGEST_H
#define PM_JOB_LOAD_DIGEST_H

#include "job/load.h"
#include "profile/branch_set.h"

/**
 * Adds the digest in @input to load->stacks and @branches, either of which may be NULL. Branch
 * counts are not kept by thread, so a filter on threads is an error where only they are wanted,
 * and otherwise leaves them out with a warning.
 */
struct pm_error *pm_job_load_digest(const struct pm_job *job, struct pm_input *input,
				    struct pm_load *load, struct pm_branch_set *branches);
/** Adds up the stacks, without names, and the branches of every input. Fails if it has neither. */
struct pm_error *pm_job_load_counts(const struct pm_job *job, struct pm_stack_profile *stacks,
				    struct pm_branch_set *branches);

#endif
