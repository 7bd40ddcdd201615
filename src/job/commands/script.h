/* The `script` job: a recording's samples as perf's text, or as lines of JSON. */
#ifndef PM_JOB_COMMANDS_SCRIPT_H
#define PM_JOB_COMMANDS_SCRIPT_H

#include "job/job.h"

/** Its own settings. It also reads pm_perf_flags. */
extern const struct pm_flag pm_script_flags[];

/** Prints the first input of a prepared job to its output. */
struct pm_error *pm_job_script(struct pm_job *job);

#endif
