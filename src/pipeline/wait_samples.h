/* Turns stretches of a thread's life into samples of `wall` and `off-cpu`, and passes them on. */
#ifndef PM_PIPELINE_WAIT_SAMPLES_H
#define PM_PIPELINE_WAIT_SAMPLES_H

#include "perfdata/sections.h"
#include "pipeline/sequencer.h"
#include "pipeline/wait_stacks.h"

struct pm_stretch {
	int32_t pid;
	int32_t tid;
	int32_t cpu; /* on which the thread was seen last, or -1 */
	enum pm_activity activity;
	uint64_t length_ns;
	uint64_t end_ns;
};

struct pm_wait_samples {
	struct pm_sequencer *sequencer;
	struct pm_event *wall;
	struct pm_event *off_cpu;
	struct pm_kept_samples kept;
	struct pm_packer record;
	uint64_t total_ns[PM_UNTRACED + 1]; /* by activity */
	uint64_t blocked_without_stack_ns;
};

/** Adds the two events to @header. Start from all zeros. */
struct pm_error *pm_wait_samples_init(struct pm_wait_samples *samples,
				      struct pm_sequencer *sequencer, struct pm_header *header);
/** The stretch has the stack of @sample, or with NULL none. */
struct pm_error *pm_wait_samples_pass(struct pm_wait_samples *samples, struct pm_stretch stretch,
				      const struct pm_kept_sample *sample);
void pm_wait_samples_fini(struct pm_wait_samples *samples);

#endif
