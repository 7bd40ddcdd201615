/* Settings that are amounts of bytes. */
#ifndef PM_JOB_SIZE_H
#define PM_JOB_SIZE_H

#include "job/job.h"

/** Reads a number with B, K, M, G, T or no unit. Leaves *@value_bytes alone without the setting. */
struct pm_error *pm_job_size(const struct pm_job *job, const char *name, uint64_t *value_bytes);

#endif
