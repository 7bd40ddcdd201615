/* The jobs that write a recording: `convert --to perf`, `scrub` and `inject`. */
#ifndef PM_JOB_REWRITE_H
#define PM_JOB_REWRITE_H

#include "job/job.h"

extern const struct pm_flag pm_scrub_flags[];
extern const struct pm_flag pm_inject_flags[];

struct pm_error *pm_job_copy_recording(struct pm_job *job);
struct pm_error *pm_job_scrub(struct pm_job *job);
struct pm_error *pm_job_inject(struct pm_job *job);

#endif
