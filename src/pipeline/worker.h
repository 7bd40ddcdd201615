/* One thread's part of the pipeline: it decodes a batch's samples and calls the consumers. */
#ifndef PM_PIPELINE_WORKER_H
#define PM_PIPELINE_WORKER_H

#include "pipeline/batch.h"
#include "pipeline/pipeline.h"
#include "resolve/resolver.h"

/** What all workers of a run share. */
struct pm_work {
	const struct pm_recording *recording;
	const struct pm_consumer *consumers;
	size_t consumer_count;
	const struct pm_map *cgroups;	      /* ids to paths; changes only while no worker runs */
	struct pm_unwind_rules *unwind_rules; /* NULL to ignore stack dumps */
	struct pm_frame_use_maps *frame_uses; /* NULL to take chains as they are */
};

struct pm_worker {
	const struct pm_work *work;
	void *states[PM_MAX_CONSUMERS];
	uint64_t short_samples;
	bool has_stack; /* of the sample at hand */
	enum pm_stack_form stack_form;
	struct pm_resolver resolver;
};

struct pm_error *pm_worker_new(const struct pm_work *work, struct pm_worker **out);
void pm_worker_free(struct pm_worker *worker);
PM_DEFINE_AUTO(pm_worker, pm_worker_free)

struct pm_error *pm_worker_run(struct pm_worker *worker, struct pm_batch *batch);
/** Merges the workers' states into the consumers, and notes what they had to skip or cut. */
struct pm_error *pm_workers_finish(struct pm_worker *const *workers, size_t count);

#endif
