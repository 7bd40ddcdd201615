/* What `collect`, `start` and `stop` have in common. */
#ifndef PM_JOB_LIVE_COLLECTION_H
#define PM_JOB_LIVE_COLLECTION_H

#include "job/live/collect_flags.h"

typedef struct pm_error *pm_collection_action(const struct pm_job *job,
					      const struct pm_collect_options *options,
					      const char *zip_path);

/** Calls @action with what the flags ask for, or under -dry-run prints the events instead. */
struct pm_error *pm_collection_run(const struct pm_job *job, pm_collection_action *action);
/** NAME.trace.zip, from the job's operand. */
struct pm_error *pm_collection_zip_path(const struct pm_job *job, const char **out);
/** Tells the user that the collection has begun. */
void pm_collection_announce(const struct pm_job *job, const struct pm_collect_options *options,
			    const char *how_to_stop);
/** Packs the raw data in @directory. */
struct pm_error *pm_collection_package(const struct pm_job *job, const char *directory,
				       const char *zip_path, struct pm_output *output);

/** Whether the raw data is worth keeping after pm_collection_package() gave @error. */
static inline bool pm_collection_can_be_retried(const struct pm_error *error)
{
	return error && pm_error_code(error) != PM_EEMPTY;
}

#endif
