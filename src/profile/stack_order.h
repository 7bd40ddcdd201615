/* The tables of a stack profile ordered by content, so that equal profiles give equal bytes. */
#ifndef PM_PROFILE_STACK_ORDER_H
#define PM_PROFILE_STACK_ORDER_H

#include "profile/stacks.h"

struct pm_ranking {
	uint32_t *ids;	 /* in order */
	uint32_t *ranks; /* by id */
	size_t count;
};

/** Start from all zeros. */
struct pm_stack_order {
	struct pm_ranking events;
	struct pm_ranking modules; /* the busiest program first */
	struct pm_ranking locations;
	struct pm_ranking label_sets;
	struct pm_ranking stacks;
};

struct pm_error *pm_stack_order_init(struct pm_stack_order *order,
				     const struct pm_stack_profile *profile);
void pm_stack_order_fini(struct pm_stack_order *order);

#endif
