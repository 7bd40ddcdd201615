/* The command that `record` suggests when it is done. */
#ifndef PM_JOB_LIVE_NEXT_STEP_H
#define PM_JOB_LIVE_NEXT_STEP_H

#include "job/job.h"
#include "record/statistics.h"

/** Adds a note with a `convert` command that suits the recording at @path. */
void pm_note_next_step(const struct pm_job *job, const char *path,
		       const struct pm_recording_statistics *statistics);

#endif
