/* BOLT's pre-aggregated profile, in the records that every version of `perf2bolt --pa` reads. */
#ifndef PM_FORMAT_BOLT_H
#define PM_FORMAT_BOLT_H

#include "profile/branches.h"

struct pm_error *pm_bolt_write(const struct pm_binary_counts *counts, struct pm_buffer *out);

#endif
