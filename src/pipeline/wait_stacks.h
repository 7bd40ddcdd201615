/*
 * The samples that are kept of a thread, to give its waits their stacks when they end.
 *
 * Where only some waits have a stack, another borrows that of one of the thread's latest waits of
 * the same kind and about the same length. Whether a wait was sampled depends on nothing but its
 * length, so among waits of one length the lenders are a fair sample. A long wait never borrows.
 */
#ifndef PM_PIPELINE_WAIT_STACKS_H
#define PM_PIPELINE_WAIT_STACKS_H

#include "pipeline/batch.h"

/** A copy of a sample, with its view. All zeros is none. */
struct pm_kept_sample {
	struct pm_record record;
	struct pm_block *block;
	struct pm_view *view;
};

/** What all threads share. All zeros is empty. It must outlive the batches that got its samples. */
struct pm_kept_samples {
	struct pm_block_pool pool;
	size_t bytes;
	uint64_t refused; /* for want of room */
};

/* The very last sample before a pause is most often the one that a long gap follows. */
#define PM_LENDERS_PER_CLASS 16

struct pm_lenders {
	unsigned class; /* of their waits' kind and length */
	size_t added;
	size_t borrowed;
	double recent; /* like `added`, but fading with each later lender of the thread */
	struct pm_kept_sample samples[PM_LENDERS_PER_CLASS];
};

/** All zeros is empty. */
struct pm_wait_stacks {
	struct pm_kept_sample own;     /* of the wait that is open, or about to start */
	struct pm_kept_sample running; /* the latest sample of CPU time */
	PM_VECTOR(struct pm_lenders) lent;
	uint64_t draws;
};

/** Replaces *@kept. Past the limit on memory it is left empty. */
struct pm_error *pm_kept_sample_set(struct pm_kept_samples *all, struct pm_kept_sample *kept,
				    const struct pm_record *record, struct pm_view *view);
void pm_kept_sample_clear(struct pm_kept_samples *all, struct pm_kept_sample *kept);

/** The sample whose stack a wait gets, or NULL. */
const struct pm_kept_sample *pm_wait_stacks_find(struct pm_wait_stacks *stacks,
						 enum pm_activity activity, uint64_t length_ns);
/** Moves `own`, whose wait has ended, to where later waits can borrow it. */
struct pm_error *pm_wait_stacks_lend(struct pm_kept_samples *all, struct pm_wait_stacks *stacks,
				     enum pm_activity activity, uint64_t length_ns);
void pm_wait_stacks_clear(struct pm_kept_samples *all, struct pm_wait_stacks *stacks);

#endif
