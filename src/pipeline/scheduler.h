/*
 * The threads of a run. They take turns to fill a batch, and each then works on its own while the
 * next one fills. So one thread at a time is the sequencer, and most bytes are used by the core
 * that read them: handing them to another can cost more than the work.
 *
 *     thread 1:  fill  work . . . . fill  work . . . .
 *     thread 2:        fill  work . . . . fill  work . .
 */
#ifndef PM_PIPELINE_SCHEDULER_H
#define PM_PIPELINE_SCHEDULER_H

#include "pipeline/worker.h"

struct pm_crew;

/** Adds to an empty @batch until that is full or the input ends. Calls never overlap. */
typedef struct pm_error *pm_crew_filler(void *context, struct pm_batch *batch, bool *out_has_ended);

struct pm_crew_options {
	const struct pm_work *work; /* must outlive the crew */
	const struct pm_pipeline_options *pipeline;
	pm_crew_filler *fill;
	void *context;
};

struct pm_error *pm_crew_new(const struct pm_crew_options *options, struct pm_crew **out);
void pm_crew_free(struct pm_crew *crew);

/**
 * Takes one turn on the calling thread. After the last, it waits for the other threads and merges
 * the workers' results. Of several errors it gives that of the earliest batch.
 */
struct pm_error *pm_crew_step(struct pm_crew *crew, bool *out_has_ended);
/** For the filler: returns once the batches before its own are done, and so no worker runs. */
void pm_crew_wait(struct pm_crew *crew);

#endif
