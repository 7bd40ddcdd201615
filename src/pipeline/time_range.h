/* Turns times that count from the start of a recording, or in shares of it, into its own. */
#ifndef PM_PIPELINE_TIME_RANGE_H
#define PM_PIPELINE_TIME_RANGE_H

#include "perfdata/reader.h"
#include "pipeline/filter.h"

/** Sets *filter->range for the unread @input. That takes a pass over it, unless it is given. */
struct pm_error *pm_filter_find_range(const struct pm_filter *filter, struct pm_input *input);

#endif
