/*
 * With call stacks, a burst's samples lie where its parts end, since a stack must agree with the
 * newest branch. That is not where the time went: a slow function would hand it to its caller. So
 * the time goes to one more sample, which has the stack as the tick found it and no branches.
 */
#ifndef PM_RECORD_BURSTS_TICK_STACK_H
#define PM_RECORD_BURSTS_TICK_STACK_H

#include "record/engine/burst.h"

struct pm_tick_stack {
	size_t depth;
	uint64_t frames[PM_MAX_BURST_FRAMES]; /* the tick's address, then return addresses */
};

/** Takes back the calls and returns of a burst's @first part. */
void pm_tick_stack_init(struct pm_tick_stack *stack, uint64_t start_vaddr,
			const struct pm_burst_part *first);

#endif
