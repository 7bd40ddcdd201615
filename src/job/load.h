/* Opening a job's inputs, and adding them up into profiles. */
#ifndef PM_JOB_LOAD_H
#define PM_JOB_LOAD_H

#include "job/input_kind.h"
#include "profile/timeline.h"

/** Opens @path, unwraps it and tells its kind. */
struct pm_error *pm_job_open_input(const struct pm_job *job, const char *path,
				   struct pm_input **out, const struct pm_input_kind **out_kind);
/** As pm_job_open_input(), for commands that take nothing but a recording. */
struct pm_error *pm_job_open_recording(const struct pm_job *job, const char *path,
				       struct pm_input **out);

/** Adds one open input to @load. It is an error if it has nothing that @load wants. */
struct pm_error *pm_job_load_input(const struct pm_job *job, struct pm_input *input,
				   struct pm_load *load);
/** Adds every input of the job to @load. */
struct pm_error *pm_job_load(const struct pm_job *job, struct pm_load *load);

/** Fails on a profile without samples; otherwise names its locations as the settings say. */
struct pm_error *pm_job_finish_stacks(const struct pm_job *job, struct pm_stack_profile *profile);
/** All inputs as one named profile that is not empty, with the halves of an event joined. */
struct pm_error *pm_job_load_stacks(const struct pm_job *job, struct pm_stack_profile **out);
/** The same with a finished timeline (profile/timeline.h), unless @detail is PM_NO_TIMES. */
struct pm_error *pm_job_load_timeline(const struct pm_job *job, enum pm_time_detail detail,
				      struct pm_stack_profile **out);

#endif
