/* Turns stretches of a thread's life into samples of `wall` and `off-cpu`, and passes them on. */
#ifndef PM_PIPELINE_WAIT_SAMPLES_H
#define PM_PIPELINE_WAIT_SAMPLES_H

#include "machine/machines.h"
#include "perfdata/sections.h"
#include "pipeline/consumer.h"
#include "pipeline/wait_stacks.h"

struct pm_stretch {
	int32_t pid;
	int32_t tid;
	int32_t cpu; /* on which the thread was seen last, or -1 */
	enum pm_activity activity;
	uint64_t length_ns;
	uint64_t end_ns;
};

/** The run that the samples are for. */
struct pm_wait_outlet {
	const struct pm_pipeline_options *options;
	struct pm_header *header;
	struct pm_machines *machines;
	struct pm_error *(*pass)(void *context, const struct pm_batch_entry *entry,
				 struct pm_block *block);
	void *context;
};

struct pm_wait_samples {
	struct pm_wait_outlet outlet;
	struct pm_event *wall;
	struct pm_event *off_cpu;
	struct pm_kept_samples kept;
	struct pm_packer record;
	uint64_t total_ns[PM_UNTRACED + 1]; /* by activity */
	uint64_t blocked_without_stack_ns;
};

/** Adds the two events to the outlet's header. Start from all zeros. */
struct pm_error *pm_wait_samples_init(struct pm_wait_samples *samples,
				      const struct pm_wait_outlet *outlet);
/** The stretch has the stack of @sample, or with NULL none. */
struct pm_error *pm_wait_samples_pass(struct pm_wait_samples *samples, struct pm_stretch stretch,
				      const struct pm_kept_sample *sample);
void pm_wait_samples_fini(struct pm_wait_samples *samples);

#endif
