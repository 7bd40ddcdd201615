/* What a digest holds: its events, and its modules with the files that are found for them. */
#ifndef PM_JOB_DESCRIBE_DIGEST_H
#define PM_JOB_DESCRIBE_DIGEST_H

#include "job/load.h"

/** Appends a table, or JSON under --json. */
struct pm_error *pm_job_describe_digest(const struct pm_job *job, struct pm_input *input,
					struct pm_buffer *out);

#endif
