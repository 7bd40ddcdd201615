/* The flags of the commands that show source code. */
#ifndef PM_JOB_SOURCE_FLAGS_H
#define PM_JOB_SOURCE_FLAGS_H

#include "job/job.h"
#include "object/text/source_texts.h"

extern const struct pm_flag pm_source_flags[]; /* --source-dir, --trust-source */

/** A set of texts that follows those flags. The caller owns *out. */
struct pm_error *pm_job_source_texts(const struct pm_job *job, struct pm_source_texts **out);

#endif
