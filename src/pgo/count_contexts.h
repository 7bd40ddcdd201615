/* The consumer that counts ranges and calls by calling context, for context-sensitive profiles. */
#ifndef PM_PGO_COUNT_CONTEXTS_H
#define PM_PGO_COUNT_CONTEXTS_H

#include "pgo/contexts.h"
#include "pipeline/count_branches.h"

#include <pthread.h>

/**
 * It must outlive the runs. Any number of recordings may follow one another. One that has branch
 * stacks of unlike events is refused, as contexts are not kept apart by event.
 */
struct pm_context_counting {
	/** Gives the binary behind a module, or NULL not to count it. One call runs at a time. */
	struct pm_error *(*choose)(void *context, const struct pm_module *module,
				   struct pm_binary **out);
	void *context;
	const uint64_t *weight; /* of the recording at hand */
	size_t depth;		/* the most calls to keep of a chain */

	PM_VECTOR(struct pm_context_counts) results; /* one for each binary, in no fixed order */
	uint64_t hybrid_samples;		     /* with both stacks, in any binary */
	const struct pm_event *event; /* the first with branch stacks in the recording at hand */
	enum pm_branch_origin origin; /* of that recording */
	pthread_mutex_t lock;	      /* PTHREAD_MUTEX_INITIALIZER */
};

struct pm_consumer pm_count_contexts(struct pm_context_counting *counting);
/** NULL when nothing was counted in @binary. */
struct pm_context_counts *pm_context_counting_find(const struct pm_context_counting *counting,
						   const struct pm_binary *binary);
void pm_context_counting_fini(struct pm_context_counting *counting);

#endif
