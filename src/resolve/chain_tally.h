/* Counts the recorded chains that are not whole, and tells the user what would help. */
#ifndef PM_RESOLVE_CHAIN_TALLY_H
#define PM_RESOLVE_CHAIN_TALLY_H

#include "base/notes.h"
#include "resolve/jit_cuts.h"

/** What the notes count about a stack. */
enum pm_stack_trait {
	PM_TRAIT_LINKED = 1 << 0,  /* its user part is a chain of frame pointers */
	PM_TRAIT_UNWOUND = 1 << 1, /* or was unwound before it was stored */
	PM_TRAIT_CUT = 1 << 2,
	PM_TRAIT_BEYOND_COPY = 1 << 3,
	PM_TRAIT_TOO_DEEP = 1 << 4,
	PM_TRAIT_GAPS = 1 << 5,
	PM_TRAIT_CUT_IN_JIT = 1 << 6,
	PM_TRAIT_AT_LIMIT = 1 << 7, /* the kernel cut it */
};

struct pm_chain_tally {
	uint64_t chains;
	uint64_t cut;	      /* but not in JIT code, which has other remedies */
	uint64_t beyond_copy; /* of those that are cut */
	uint64_t too_deep;    /* likewise */
	uint64_t with_gaps;   /* and not cut */
};

static inline unsigned pm_chain_traits_of(const struct pm_stack *stack)
{
	if (!stack->is_chain_cut)
		return stack->has_gap ? PM_TRAIT_GAPS : 0;
	if (pm_stack_is_cut_in_jit(stack))
		return 0;
	return PM_TRAIT_CUT | (stack->end == PM_STACK_DUMP_EXHAUSTED ? PM_TRAIT_BEYOND_COPY : 0) |
	       (stack->end == PM_STACK_DEPTH_LIMIT ? PM_TRAIT_TOO_DEEP : 0);
}

static inline void pm_chain_tally_count(struct pm_chain_tally *tally, unsigned traits)
{
	tally->chains++;
	tally->cut += (traits & PM_TRAIT_CUT) != 0;
	tally->beyond_copy += (traits & PM_TRAIT_BEYOND_COPY) != 0;
	tally->too_deep += (traits & PM_TRAIT_TOO_DEEP) != 0;
	tally->with_gaps += (traits & PM_TRAIT_GAPS) != 0;
}

void pm_chain_tally_add(struct pm_chain_tally *sum, const struct pm_chain_tally *part);
/** Of chains of frame pointers, and of chains that were unwound before they were stored. */
void pm_chain_tally_report(const struct pm_chain_tally *linked,
			   const struct pm_chain_tally *unwound, bool is_traced,
			   struct pm_notes *notes);

#endif
