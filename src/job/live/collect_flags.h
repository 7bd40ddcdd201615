/* perfcollect's flags for recording, which `collect`, `start` and `livetrace` take. */
#ifndef PM_JOB_LIVE_COLLECT_FLAGS_H
#define PM_JOB_LIVE_COLLECT_FLAGS_H

#include "collect/common/options.h"
#include "job/job.h"

extern const struct pm_flag pm_collect_flags[];

/** What the job's flags ask for. Without -events or a preset, @default_groups are selected. */
struct pm_error *pm_collect_options_init(struct pm_collect_options *options,
					 const struct pm_job *job, const char *default_groups);
/** Lists the groups of -events, for --help. */
void pm_collect_flags_put_groups(struct pm_buffer *out);

#endif
