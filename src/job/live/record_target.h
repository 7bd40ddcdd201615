/* The flags of `record` that say whom to record, where and when. */
#ifndef PM_JOB_LIVE_RECORD_TARGET_H
#define PM_JOB_LIVE_RECORD_TARGET_H

#include "job/live/record_options.h"
#include "record/events/event_list.h"

/** Settles -p, -t, -u, -a, -C and -D. */
struct pm_error *pm_record_target_settle(struct pm_record_options *options, struct pm_arena *arena,
					 struct pm_notes *notes);
/** Settles -G, after those and the events. */
struct pm_error *pm_record_target_settle_cgroups(struct pm_record_options *options,
						 struct pm_event_list *list);

#endif
