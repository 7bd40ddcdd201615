/* Settings that are lengths of time. */
#ifndef PM_JOB_DURATION_H
#define PM_JOB_DURATION_H

#include "job/job.h"

/** Reads seconds, or a number with ms, s, m or h. Leaves *@value_ns alone without the setting. */
struct pm_error *pm_job_duration(const struct pm_job *job, const char *name, uint64_t *value_ns);

#endif
