/* The counts of one binary by offset in its file, as autofdo's text samples hold them. */
#ifndef PM_PGO_OFFSET_COUNTS_H
#define PM_PGO_OFFSET_COUNTS_H

#include "pgo/targets.h"

/** Finds the first target, whose file may be missing, and adds its counts to the empty @out. */
struct pm_error *pm_offset_counts_select(struct pm_pgo *pgo, struct pm_branch_profile *out);
/** Sorts @counts, to which earlier ones may have been added, and adds notes on what they hold. */
void pm_offset_counts_finish(const struct pm_pgo *pgo, struct pm_branch_profile *counts);

#endif
