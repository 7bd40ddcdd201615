#include "record/look_ahead/budget.h"

/* 1.7%, which leaves room under 5% for what is not measured: start-up, interrupts, colder caches.
 */
#define SHARE_DIVISOR 60
/* Starting a sandbox and its first burst should not cost the ticks after them. */
#define ALLOWED_DEBT_NS 3000000
/* Savings from a cheap phase carry over to a costly one, so that both are sampled alike. */
#define MOST_SAVINGS_NS 50000000
/* Bursts that the budget could not refuse should not keep it in debt for long. */
#define MOST_DEBT_NS 20000000

bool pm_budget_admit(struct pm_budget *budget, uint64_t period_ns)
{
	if (budget->is_unlimited)
		return true;
	if (budget->debt_ns > -MOST_SAVINGS_NS)
		budget->debt_ns -= (int64_t)(period_ns / SHARE_DIVISOR);
	return budget->debt_ns <= ALLOWED_DEBT_NS;
}

void pm_budget_charge(struct pm_budget *budget, uint64_t cost_ns)
{
	if (budget->debt_ns < MOST_DEBT_NS)
		budget->debt_ns += (int64_t)cost_ns;
}
