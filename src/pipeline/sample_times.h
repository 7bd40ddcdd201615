/*
 * Puts what a worker counts on the profile's timeline. A worker gathers the entries of its batch,
 * learns the ids of their stacks when its stack buffer is emptied, and adds them in the ordered
 * stage.
 */
#ifndef PM_PIPELINE_SAMPLE_TIMES_H
#define PM_PIPELINE_SAMPLE_TIMES_H

#include "pipeline/consumer.h"
#include "profile/stack_buffer.h"
#include "profile/timeline.h"

/** One for each worker: set the first two fields and zero the rest. */
struct pm_sample_times {
	struct pm_timeline *timeline;
	const struct pm_header *header;

	PM_VECTOR(struct pm_gathered) gathered;
	size_t with_ids; /* the others have their place in the stack buffer for a stack */
	struct pm_tracepoints *tracepoints;
	struct pm_buffer details;
};

/** For a sample that was just counted in @stacks. */
struct pm_error *pm_sample_times_add(struct pm_sample_times *times, const struct pm_item *item,
				     const struct pm_stack_buffer *stacks);
/** For any other record. Forks and exits give the lives of threads. */
struct pm_error *pm_sample_times_add_record(struct pm_sample_times *times,
					    const struct pm_item *item);
/** Call it each time that @stacks has been emptied. */
void pm_sample_times_take_ids(struct pm_sample_times *times, const struct pm_stack_buffer *stacks);
/** In the ordered stage, once all entries have their ids. */
struct pm_error *pm_sample_times_commit(struct pm_sample_times *times);
void pm_sample_times_fini(struct pm_sample_times *times);

#endif
