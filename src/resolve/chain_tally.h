/* Counts the recorded chains that are not whole, and tells the user what would help. */
#ifndef PM_RESOLVE_CHAIN_TALLY_H
#define PM_RESOLVE_CHAIN_TALLY_H

#include "base/notes.h"
#include "resolve/jit_cuts.h"

struct pm_chain_tally {
	uint64_t chains;
	uint64_t cut;	      /* but not in JIT code, which has other remedies */
	uint64_t beyond_copy; /* of those that are cut */
	uint64_t too_deep;    /* likewise */
	uint64_t with_gaps;   /* and not cut */
};

static inline void pm_chain_tally_count(struct pm_chain_tally *tally, const struct pm_stack *stack)
{
	tally->chains++;
	if (stack->is_chain_cut && !pm_stack_is_cut_in_jit(stack)) {
		tally->cut++;
		tally->beyond_copy += stack->end == PM_STACK_DUMP_EXHAUSTED;
		tally->too_deep += stack->end == PM_STACK_DEPTH_LIMIT;
	}
	tally->with_gaps += stack->has_gap && !stack->is_chain_cut;
}

void pm_chain_tally_add(struct pm_chain_tally *sum, const struct pm_chain_tally *part);
/** Of chains of frame pointers, and of chains that were unwound before they were stored. */
void pm_chain_tally_report(const struct pm_chain_tally *linked,
			   const struct pm_chain_tally *unwound, bool is_traced,
			   struct pm_notes *notes);

#endif
