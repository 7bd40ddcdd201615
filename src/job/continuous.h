/* Recording in short bursts, each of which becomes a digest in a folder of bounded size. */
#ifndef PM_JOB_CONTINUOUS_H
#define PM_JOB_CONTINUOUS_H

#include "job/job.h"
#include "record/options.h"

/** --every, --output-dir and the others that only continuous recording has. */
extern const struct pm_flag pm_continuous_flags[];

struct pm_continuous_plan {
	uint64_t every_ns; /* from the start of one burst to that of the next */
	uint64_t burst_ns; /* 0 for the default */
	/** Optional: called after each burst, to print the job's notes. */
	void (*after_burst)(void *context);
	void *context;
};

/**
 * Records until the target ends, the stop descriptor is readable or the "bursts" setting is
 * reached. Without a target it records the whole system, and it always takes call stacks unless
 * it takes branches. *@out_status is the exit status of a command that ended, else 0.
 */
struct pm_error *pm_job_record_continuously(struct pm_job *job,
					    const struct pm_recorder_options *options,
					    const struct pm_continuous_plan *plan, int *out_status);

#endif
