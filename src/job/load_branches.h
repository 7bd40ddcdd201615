/* Loading a job's inputs for profile-guided optimization. */
#ifndef PM_JOB_LOAD_BRANCHES_H
#define PM_JOB_LOAD_BRANCHES_H

#include "job/load.h"
#include "pgo/count_contexts.h"
#include "pgo/targets.h"

/**
 * Fills in the empty @pgo, and adds every input to its branches. Inputs that are compiler profiles
 * are added to @stored, and refused when that is NULL. Fails when neither got anything. @contexts,
 * unless NULL, counts each recording in the same pass.
 */
struct pm_error *pm_job_load_branches(const struct pm_job *job,
				      struct pm_context_counting *contexts, struct pm_pgo *pgo,
				      struct pm_compiler_profile *stored);

#endif
