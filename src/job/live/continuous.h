/* Recording in short bursts, each of which becomes a digest in a folder of bounded size. */
#ifndef PM_JOB_LIVE_CONTINUOUS_H
#define PM_JOB_LIVE_CONTINUOUS_H

#include "job/job.h"
#include "record/burst_folder.h"
#include "record/recorder.h"

/** --every, --output-dir and the others that only continuous recording has. */
extern const struct pm_flag pm_continuous_flags[];

struct pm_continuous_plan {
	uint64_t burst_ns; /* 0 for the default */
	/** Optional: called after each burst, to print the job's notes. */
	void (*after_burst)(void *context);
	void *context;

	/* Set by pm_continuous_prepare(). */
	uint64_t every_ns; /* from the start of one burst to that of the next */
	uint64_t burst_limit;
	struct pm_burst_folder folder;
};

bool pm_continuous_is_wanted(const struct pm_job *job);

/**
 * Checks the settings, makes the folder and completes @options: without a target the whole system
 * is recorded, and call stacks are always taken unless branches are.
 */
struct pm_error *pm_continuous_prepare(const struct pm_job *job, struct pm_continuous_plan *plan,
				       struct pm_recorder_options *options);

/**
 * Records until the target ends, the stop descriptor is readable or the "bursts" setting is
 * reached. @first was opened with @options and takes the first burst; a command that it started is
 * the caller's to wait for.
 */
struct pm_error *pm_continuous_run(struct pm_job *job, const struct pm_continuous_plan *plan,
				   const struct pm_recorder_options *options,
				   struct pm_recorder *first);

#endif
