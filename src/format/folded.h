/* Writes folded stacks, the input of flame graph tools: "comm;root;...;leaf COUNT", sorted. */
#ifndef PM_FORMAT_FOLDED_H
#define PM_FORMAT_FOLDED_H

#include "base/output.h"
#include "profile/stacks.h"

/** Counts are the samples of @event, or with @sums_periods its periods. */
struct pm_error *pm_folded_write(const struct pm_stack_profile *profile, uint32_t event,
				 bool sums_periods, struct pm_output *output);

#endif
