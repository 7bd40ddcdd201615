/* Loads a job's inputs as the model that a format takes, and has the format write it. */
#ifndef PM_JOB_WRITE_FORMAT_H
#define PM_JOB_WRITE_FORMAT_H

#include "job/format.h"

struct pm_error *pm_job_write_format(const struct pm_job *job,
				     const struct pm_output_format *format);

#endif
