#include "record/bursts/tick_stack.h"

#include <linux/perf_event.h>

void pm_tick_stack_init(struct pm_tick_stack *stack, uint64_t start_vaddr,
			const struct pm_burst_part *first)
{
	/* The callers are callers[innermost] and those after it. */
	uint64_t callers[PM_MAX_BURST_LENGTH + PM_MAX_BURST_FRAMES];
	size_t innermost = PM_MAX_BURST_LENGTH;
	size_t end = innermost;
	for (size_t i = 1; i < first->summary.frame_count; i++)
		callers[end++] = first->frames[i];
	for (size_t i = first->summary.branch_count; i-- > 0;) {
		const struct pm_burst_branch *branch = &first->branches[i];
		if (branch->type == PERF_BR_RET)
			callers[--innermost] = branch->to_vaddr;
		else if (branch->type == PERF_BR_CALL || branch->type == PERF_BR_IND_CALL)
			innermost += innermost < end;
	}
	stack->frames[0] = start_vaddr;
	for (stack->depth = 1; innermost < end && stack->depth < PM_MAX_BURST_FRAMES;)
		stack->frames[stack->depth++] = callers[innermost++];
}
