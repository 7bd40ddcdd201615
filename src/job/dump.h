/* The `dump` job: all that an input holds, as text. */
#ifndef PM_JOB_DUMP_H
#define PM_JOB_DUMP_H

#include "job/job.h"

/** Prints the first input of a prepared job to its output. */
struct pm_error *pm_job_dump(struct pm_job *job);

#endif
