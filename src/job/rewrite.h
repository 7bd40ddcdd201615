/* What the commands that write a recording share: `convert --to perf`, `scrub` and `inject`. */
#ifndef PM_JOB_REWRITE_H
#define PM_JOB_REWRITE_H

#include "job/job.h"
#include "rewrite/rewrite.h"

/** Opens the job's first input and its output. The caller closes them with pm_rewrite_fini(). */
struct pm_error *pm_job_open_rewrite(const struct pm_job *job, struct pm_rewrite *rewrite);
void pm_rewrite_fini(struct pm_rewrite *rewrite);
/** Fails if nothing of use was written, and otherwise notes how much. It does not commit. */
struct pm_error *pm_job_sum_up_rewrite(const struct pm_job *job, const struct pm_rewrite *rewrite,
				       bool needs_samples);

#endif
