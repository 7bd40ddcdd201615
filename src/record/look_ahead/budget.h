/*
 * Keeps look-ahead to a small share of the target's CPU time. What a burst costs depends on how
 * many pages it touches, and varies tenfold between programs. Any thread may use a budget.
 */
#ifndef PM_RECORD_LOOK_AHEAD_BUDGET_H
#define PM_RECORD_LOOK_AHEAD_BUDGET_H

#include "base/macros.h"

#include <stdatomic.h>

/** All zeros is a fresh one. */
struct pm_budget {
	bool is_unlimited;
	_Atomic int64_t debt_ns;
};

/** Whether a tick, which stands for @period_ns of the target's time, may have a burst. */
bool pm_budget_admit(struct pm_budget *budget, uint64_t period_ns);
void pm_budget_charge(struct pm_budget *budget, uint64_t cost_ns);

#endif
