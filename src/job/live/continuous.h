/* Recording in short bursts, each of which becomes a digest in a folder of bounded size. */
#ifndef PM_JOB_LIVE_CONTINUOUS_H
#define PM_JOB_LIVE_CONTINUOUS_H

#include "job/job.h"
#include "record/recorder.h"

/** --every, --output-dir and the others that only continuous recording has. */
extern const struct pm_flag pm_continuous_flags[];

bool pm_continuous_is_wanted(const struct pm_settings *settings);

/**
 * Checks the flags, makes the folder and completes the recorder's options: without a target the
 * whole system is recorded, and call stacks are always taken unless branches are.
 */
struct pm_error *pm_continuous_settle(struct pm_settings *settings);

/**
 * Records until the target ends, the stop descriptor is readable or --bursts is reached. @first
 * was opened with @options and takes the first burst; a program that it started is the caller's to
 * wait for.
 */
struct pm_error *pm_continuous_run(const struct pm_job *job,
				   const struct pm_recorder_options *options,
				   struct pm_recorder *first);

#endif
