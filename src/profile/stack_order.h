/* The tables of a stack profile ordered by content, so that equal profiles give equal bytes. */
#ifndef PM_PROFILE_STACK_ORDER_H
#define PM_PROFILE_STACK_ORDER_H

#include "base/ranking.h"
#include "base/string_list.h"
#include "profile/stacks.h"

/* Stacks lie in order of arrival, so a loop in any other order fetches them this far ahead. */
#define PM_STACKS_AHEAD 8

/** Start from all zeros. */
struct pm_stack_order {
	struct pm_ranking events;
	struct pm_ranking modules; /* the busiest program first */
	struct pm_ranking locations;
	struct pm_ranking label_sets;
	pm_string_list comments;
	struct pm_ranking stacks; /* without ranks */
};

struct pm_error *pm_stack_order_init(struct pm_stack_order *order,
				     const struct pm_stack_profile *profile, unsigned jobs);
void pm_stack_order_fini(struct pm_stack_order *order);

/** For loops over the stacks by @rank: starts to load those that come soon. */
static PM_ALWAYS_INLINE void pm_stack_order_prefetch(const struct pm_stack_order *order,
						     const struct pm_stack_profile *profile,
						     size_t rank)
{
	if (rank + 3 * PM_STACKS_AHEAD >= order->stacks.count)
		return;
	const uint32_t *ids = order->stacks.ids + rank;
	const struct pm_stack_row *rows = profile->stacks.items;
	const struct pm_interned *lists = profile->caller_lists.items;
	pm_prefetch(&rows[ids[3 * PM_STACKS_AHEAD]]);
	pm_prefetch(&profile->counts.items[ids[2 * PM_STACKS_AHEAD]]);
	pm_prefetch(&lists[rows[ids[2 * PM_STACKS_AHEAD]].callers]);
	const struct pm_interned *soon = &lists[rows[ids[PM_STACKS_AHEAD]].callers];
	pm_prefetch_bytes(soon->bytes, soon->size);
}

#endif
