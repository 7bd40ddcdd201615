/* Finds the ids that a sample's leaf and callers have in a profile that several workers fill. */
#ifndef PM_PIPELINE_STACK_FINDER_H
#define PM_PIPELINE_STACK_FINDER_H

#include "pipeline/known_chains.h"
#include "pipeline/locations.h"
#include "pipeline/worker.h"
#include "profile/stack_buffer.h"

#define PM_MAX_CHAIN_LESSONS 512

/** What is worked out a few samples ahead, so that the tables' misses overlap. */
struct pm_foreseen_chain {
	bool may_be_known;
	struct pm_wide_hash key;
	struct pm_frame first;
};

/** One for each worker. Set the first group of fields and `locations.shared`, and zero the rest. */
struct pm_stack_finder {
	struct pm_stack_buffer *stacks; /* takes the lists of callers */
	struct pm_known_chains *known;
	bool drops_kernel_frames;

	struct pm_foreseen_chain foreseen[2 * PM_ENTRIES_FORESEEN];
	uint32_t truncated_plus_one; /* the location of that remark */
	size_t hits;
	size_t lessons_learned;
	size_t lesson_count; /* they have draft ids until the buffer is emptied */
	struct pm_chain_lesson lessons[PM_MAX_CHAIN_LESSONS];
	struct pm_locations locations;
};

void pm_stack_finder_foresee(struct pm_stack_finder *finder, struct pm_worker *worker,
			     size_t index);
/**
 * Sets the leaf and the callers of @row. The leaf is PM_NO_LOCATION if no frame is left.
 * *@out_is_unmapped says that no mapping holds the sample's address.
 */
struct pm_error *pm_stack_finder_find(struct pm_stack_finder *finder, const struct pm_item *item,
				      struct pm_stack_row *row, bool *out_is_unmapped);
/** Call it whenever the buffer has been emptied. */
struct pm_error *pm_stack_finder_learn(struct pm_stack_finder *finder);

/** Whether the buffer must be emptied. At first that is soon, so that repeats are found early. */
static inline bool pm_stack_finder_is_full(const struct pm_stack_finder *finder)
{
	return finder->lesson_count > PM_MIN(finder->lessons_learned, PM_MAX_CHAIN_LESSONS - 1);
}

#endif
