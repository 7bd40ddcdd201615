/* Adding a job's inputs up into one branch profile. */
#ifndef PM_JOB_LOAD_BRANCHES_H
#define PM_JOB_LOAD_BRANCHES_H

#include "job/load.h"
#include "pgo/count_contexts.h"
#include "profile/branches.h"

/**
 * Adds every input to @branches and sorts it. Inputs that hold source counts are added to @source,
 * and refused when that is NULL. Fails when neither got anything. @contexts, unless NULL, counts
 * each recording in the same pass.
 */
struct pm_error *pm_job_load_branches(struct pm_job *job, struct pm_context_counting *contexts,
				      struct pm_branch_profile *branches,
				      struct pm_compiler_profile *source);

#endif
