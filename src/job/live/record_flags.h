/* The flags of `record`. They combine as those of `perf record` do. */
#ifndef PM_JOB_LIVE_RECORD_FLAGS_H
#define PM_JOB_LIVE_RECORD_FLAGS_H

#include "job/live/record_options.h"

extern const struct pm_flag pm_record_flags[];

/** Completes the recorder's options in @settings. */
struct pm_error *pm_record_flags_settle(struct pm_settings *settings, struct pm_notes *notes);

#endif
