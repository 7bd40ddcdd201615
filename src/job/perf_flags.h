/* The flags that `script` and `report` take over from perf's tools of those names. */
#ifndef PM_JOB_PERF_FLAGS_H
#define PM_JOB_PERF_FLAGS_H

#include "inspect/frame_names.h"
#include "inspect/selection.h"
#include "job/job.h"

struct pm_perf_options {
	struct pm_selection selection;
	struct pm_naming naming; /* but for `hides_inlines`: see pm_job_naming() */
	size_t max_stack;
	bool shows_header;
	bool shows_only_header;
	bool shows_topology; /* which implies the header */
};

PM_DECLARE_OPTIONS(pm_perf_options);

extern const struct pm_flag pm_perf_flags[];

struct pm_naming pm_job_naming(const struct pm_job *job);
/** Prints the header of the job's input, and reads no further. */
struct pm_error *pm_job_print_header(const struct pm_job *job);
/** The error for a run that found no sample to show. */
struct pm_error *pm_job_no_samples(const struct pm_job *job);

#endif
