/* The `report` job: where the samples of a recording or a profile fall, as a table. */
#ifndef PM_JOB_COMMANDS_REPORT_H
#define PM_JOB_COMMANDS_REPORT_H

#include "job/job.h"

/** Its own settings. It also reads pm_perf_flags. */
extern const struct pm_flag pm_report_flags[];

/** Prints the report on the first input of a prepared job to its output. */
struct pm_error *pm_job_report(struct pm_job *job);

#endif
