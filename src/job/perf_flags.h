/* The settings that `script` and `report` take over from perf's tools of those names. */
#ifndef PM_JOB_PERF_FLAGS_H
#define PM_JOB_PERF_FLAGS_H

#include "inspect/frame_names.h"
#include "inspect/selection.h"
#include "job/job.h"

extern const struct pm_flag pm_perf_flags[];

/** Whether the last of "NAME" and "no-NAME" was "NAME"; @fallback when there was neither. */
bool pm_job_is_on(const struct pm_job *job, const char *name, bool fallback);
/** Reads them into the results, and adds --comms to the job's own filter. */
struct pm_error *pm_job_read_perf_flags(struct pm_job *job, struct pm_selection *selection,
					struct pm_naming *out_naming, size_t *out_max_stack);
/** Prints the header of the job's input, and reads no further. */
struct pm_error *pm_job_print_header(struct pm_job *job);
/** The error for a run that found no sample to show. */
struct pm_error *pm_job_no_samples(const struct pm_job *job, bool is_filtered);

#endif
