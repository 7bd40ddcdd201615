/*
 * One binary's ranges and branches, counted apart for each chain of calls that led to them. All
 * zeros is empty. One thread uses it at a time.
 */
#ifndef PM_PGO_CONTEXTS_H
#define PM_PGO_CONTEXTS_H

#include "profile/branches.h"

/** The most calls that are kept of a chain: the innermost ones. */
#define PM_MAX_CONTEXT_DEPTH 256
/** The most distinct counts, of about 80 bytes each. */
#define PM_MAX_CONTEXT_COUNTS (16 * PM_MIB)

/** In each count, `from_module` is the id of a chain and the offsets are link-time addresses. */
struct pm_context_counts {
	struct pm_binary *binary;
	/* Arrays of return addresses, outermost first. A call from another binary starts a chain.
	 */
	struct pm_interner chains;
	struct pm_count_table ranges;
	struct pm_count_table calls; /* and other branches to the start of a function */
	uint64_t samples;
	uint64_t unsure_samples; /* left out, as their two stacks may not agree */
};

/** Adds @weight times @part to @sum. */
struct pm_error *pm_context_counts_merge(struct pm_context_counts *sum,
					 const struct pm_context_counts *part, uint64_t weight);
void pm_context_counts_fini(struct pm_context_counts *counts);

/** Lends the return addresses of a chain, and returns how many there are. */
size_t pm_context_chain(const struct pm_context_counts *counts, uint32_t chain,
			const uint64_t **out);

/** Folds recursion: a b c b c d becomes a b c d. Returns the new count. */
size_t pm_fold_repeats(uint64_t *words, size_t count);

#endif
