#include "record/look_ahead/budget.h"

/* 2.5%, which leaves room under 5% for what is not measured: interrupts, and colder caches. */
#define SHARE_DIVISOR 40
/* Starting a sandbox and its first burst should not cost the ticks after them. */
#define ALLOWED_DEBT_NS 5000000
/* Savings from a cheap phase carry over to a costly one, so that both are sampled alike. */
#define MOST_SAVINGS_NS 50000000

bool pm_budget_admit(struct pm_budget *budget, uint64_t *period_ns)
{
	if (budget->is_unlimited)
		return true;
	if (budget->debt_ns > -MOST_SAVINGS_NS)
		budget->debt_ns -= (int64_t)(*period_ns / SHARE_DIVISOR);
	if (budget->debt_ns > ALLOWED_DEBT_NS) {
		budget->skipped_ns += *period_ns;
		return false;
	}
	*period_ns += atomic_exchange(&budget->skipped_ns, 0);
	return true;
}

void pm_budget_charge(struct pm_budget *budget, uint64_t cost_ns)
{
	budget->debt_ns += (int64_t)cost_ns;
}
