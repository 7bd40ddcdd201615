/* The text that callgrind_annotate and KCachegrind read. */
#ifndef PM_FORMAT_CALLGRIND_H
#define PM_FORMAT_CALLGRIND_H

#include "base/output.h"
#include "profile/stacks.h"

/** Costs are those of one @event: its samples, or with @sums_periods their periods. */
struct pm_error *pm_callgrind_write(const struct pm_stack_profile *profile, uint32_t event,
				    bool sums_periods, unsigned jobs, struct pm_output *output);

#endif
