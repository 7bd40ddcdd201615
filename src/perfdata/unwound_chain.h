/*
 * Call chains that were worked out from unwind tables, by `record -g` or by `scrub`. They are
 * stored like the kernel's, so perf reads them, but they did not come from frame pointers.
 *
 * What is known about such a chain is told by runs of PM_CONTEXT_USER, which perf passes over:
 *
 *     USER address        the address is exact: it was sampled, or a signal interrupted it
 *     USER USER address   callers are missing before this return address
 *     USER ... (the end)  the chain is cut, and the length of the run is an enum pm_chain_cut
 */
#ifndef PM_PERFDATA_UNWOUND_CHAIN_H
#define PM_PERFDATA_UNWOUND_CHAIN_H

#include "perfdata/sample.h"

/* The attr's `max_stack`. No record has room for that many, so no chain looks cut by the kernel. */
#define PM_UNWOUND_MAX_STACK UINT16_MAX
#define PM_CHAIN_GAP_MARKERS 2

enum pm_chain_cut {
	PM_CHAIN_WHOLE,
	PM_CHAIN_BEYOND_COPY,	 /* the stack is deeper than the copy of it */
	PM_CHAIN_NO_UNWIND_INFO, /* nothing told where the last frame's caller is */
	PM_CHAIN_TOO_DEEP,	 /* the kernel's limit on chains, or ours */
};

static inline bool pm_attr_has_unwound_chains(const struct pm_attr *attr)
{
	return attr->max_stack == PM_UNWOUND_MAX_STACK &&
	       (attr->sample_type & PM_SAMPLE_CALLCHAIN) &&
	       !(attr->sample_type & PM_SAMPLE_STACK_USER);
}

/** How many PM_CONTEXT_USER words stand directly before word @index of @chain. */
static inline size_t pm_chain_markers_before(const struct pm_words *chain, size_t index)
{
	size_t count = 0;
	while (count < index && pm_words_at(chain, index - count - 1) == PM_CONTEXT_USER)
		count++;
	return count;
}

/** Whether callers are missing before the address at @index of an unwound @chain. */
static inline bool pm_chain_has_gap_before(const struct pm_words *chain, size_t index)
{
	return pm_chain_markers_before(chain, index) >= PM_CHAIN_GAP_MARKERS;
}

static inline enum pm_chain_cut pm_chain_cut_of(const struct pm_words *chain)
{
	size_t markers = pm_chain_markers_before(chain, chain->count);
	return (enum pm_chain_cut)PM_MIN(markers, (size_t)PM_CHAIN_TOO_DEEP);
}

#endif
