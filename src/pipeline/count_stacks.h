/* The consumer that adds a recording's samples to a stack profile. */
#ifndef PM_PIPELINE_COUNT_STACKS_H
#define PM_PIPELINE_COUNT_STACKS_H

#include "pipeline/known_chains.h"
#include "pipeline/labels.h"
#include "pipeline/preloader.h"

/** For one recording. Start from pm_stack_counting_init(), then set the first group of fields. */
struct pm_stack_counting {
	struct pm_label_choice labels;
	uint64_t weight;
	bool drops_kernel_frames;
	struct pm_preloader preloader;
	bool adds_perf_comments; /* perf's version and command line, as perf_to_profile does */

	struct pm_shared_profile shared;
	struct pm_known_chains known_chains;
	const struct pm_recording *recording;
	unsigned workers;
	uint64_t first_ns;
	uint64_t last_ns;
	uint64_t samples;
	uint64_t unmapped_samples;
};

void pm_stack_counting_init(struct pm_stack_counting *counting, struct pm_stack_profile *profile);
struct pm_consumer pm_count_stacks(struct pm_stack_counting *counting);
void pm_stack_counting_fini(struct pm_stack_counting *counting);

#endif
