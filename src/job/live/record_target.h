/* The flags of `record` that say whom to record, where and when. They combine as perf's do. */
#ifndef CLI_RECORD_TARGET_H
#define CLI_RECORD_TARGET_H

#include "job/job.h"
#include "record/events/event_list.h"

/** Reads -p, -t, -u, -a, -C, -D and --no-inherit. */
struct pm_error *record_target_read(struct pm_job *job, struct pm_recorder_options *options);
/** Reads -G, after those and the events. */
struct pm_error *record_target_read_cgroups(struct pm_job *job, struct pm_event_list *list,
					    struct pm_recorder_options *options);

#endif
