/* What to call a profile in an output that has room for a name. */
#ifndef PM_JOB_PROFILE_NAME_H
#define PM_JOB_PROFILE_NAME_H

#include "job/job.h"
#include "profile/stacks.h"

/** The name of the busiest program, or else that of the first input. */
const char *pm_job_profile_name(const struct pm_job *job, const struct pm_stack_profile *profile);

#endif
