/* The events that a trace adds to its recording, and the records of their samples. */
#ifndef PM_TRACE_SAMPLES_H
#define PM_TRACE_SAMPLES_H

#include "perfdata/sections.h"
#include "trace/piece.h"

enum pm_made_event {
	PM_MADE_L1_MISS,
	PM_MADE_L1_ACCESS,
	PM_MADE_LLC_MISS,
	PM_MADE_LLC_ACCESS,
	PM_MADE_TLB_MISS,
	PM_MADE_TLB_ACCESS,
	PM_MADE_REMOTE,
	PM_MADE_MEMORY,
	PM_MADE_INSTRUCTIONS,
	PM_MADE_BRANCHES,
	PM_MADE_DURATIONS,
	PM_MADE_COUNTS,
	PM_MADE_EVENTS,
};

struct pm_made_record {
	struct pm_record record;
	struct pm_block *block; /* of which it holds a reference */
};

/** Set `source` and zero the rest. */
struct pm_trace_samples {
	const struct pm_trace_source *source;
	const struct pm_event *events[PM_MADE_EVENTS]; /* NULL for those that are not made */

	PM_VECTOR(struct pm_made_record) made;
	size_t taken;
	uint64_t count; /* of samples, the skipped ones included */
	struct pm_packer packer;
	struct pm_block_pool pool;
	struct pm_block *block; /* that is being filled */
	size_t block_used;
};

/** Adds the events that the source's `itrace` asks for to @header. */
struct pm_error *pm_trace_samples_init(struct pm_trace_samples *samples, struct pm_header *header);
/** After every holder of a record's block has let go. */
void pm_trace_samples_fini(struct pm_trace_samples *samples);

/** Makes a record of @sample, whose `who` and `mode` are filled in from @thread. */
struct pm_error *pm_trace_samples_add(struct pm_trace_samples *samples, enum pm_made_event event,
				      const struct pm_traced_thread *thread, uint64_t moment,
				      unsigned branch_kind, struct pm_sample *sample);
/** Makes an AUXTRACE_ERROR record. */
struct pm_error *pm_trace_samples_add_error(struct pm_trace_samples *samples,
					    const struct pm_traced_thread *thread,
					    const struct pm_step *gap);
/** Lends the next record that was made, until the next call. NULL when there is none. */
const struct pm_made_record *pm_trace_samples_next(struct pm_trace_samples *samples);

#endif
