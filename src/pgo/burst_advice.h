/* What the facts about look-ahead mean for the profile of one target. */
#ifndef PM_PGO_BURST_ADVICE_H
#define PM_PGO_BURST_ADVICE_H

#include "pgo/targets.h"

/** Sets the target's `is_skewed` and `dependent_share`, and warns of skew. */
struct pm_error *pm_target_review_bursts(const struct pm_pgo *pgo, struct pm_target *target);

#endif
