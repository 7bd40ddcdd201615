/* Comparing two inputs that have call stacks, function by function. */
#ifndef PM_JOB_DIFF_STACKS_H
#define PM_JOB_DIFF_STACKS_H

#include "job/load.h"

/**
 * Writes a table of what changed, or a flame graph of it when the output's name ends in .html or
 * .svg.
 */
struct pm_error *pm_job_diff_stacks(const struct pm_job *job, struct pm_input *before,
				    struct pm_input *after);

#endif
