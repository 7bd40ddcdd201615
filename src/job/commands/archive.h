/* Packs a recording and all that names it into one zip file. See docs/archive.md. */
#ifndef PM_JOB_COMMANDS_ARCHIVE_H
#define PM_JOB_COMMANDS_ARCHIVE_H

#include "job/job.h"

struct pm_error *pm_job_archive(struct pm_job *job);

#endif
