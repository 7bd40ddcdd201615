/*
 * Runs the threads of a pipeline. Each reads a part of the input, and waits for its turn to put
 * that in order and fill a batch. It then works on that batch. So one thread at a time is the
 * sequencer, and most bytes are used by the core that read them: handing them to another can cost
 * more than the work.
 *
 * If a consumer needs order, each batch then passes the ordered stage, after the batch before it.
 *
 *     thread 1:  read . . fill  work . . . . ordered  read . . fill  work . . . .
 *     thread 2:    read . .     fill  work . . . .    ordered  read . . fill  work
 */
#ifndef PM_PIPELINE_SCHEDULER_H
#define PM_PIPELINE_SCHEDULER_H

#include "pipeline/worker.h"

struct pm_batch_source {
	void *context;
	/** What @worker can do before its turn. */
	void (*prepare)(void *context, unsigned worker);
	/** Adds to an empty @batch until that is full or the input ends. Calls never overlap. */
	struct pm_error *(*fill)(void *context, unsigned worker, struct pm_batch *batch,
				 bool *out_has_ended);
};

/** Sets work->scheduler, which the caller frees even after a failure. @work must outlive it. */
struct pm_error *pm_scheduler_start(struct pm_work *work, struct pm_batch_source source);
void pm_scheduler_free(struct pm_scheduler *scheduler);

/**
 * Takes one turn on the calling thread. After the last, it waits for the other threads and merges
 * the workers' results. Of several errors it gives that of the earliest batch.
 */
struct pm_error *pm_scheduler_step(struct pm_scheduler *scheduler, bool *out_has_ended);
/** For the filler: returns once the batches before its own are done, and so no worker runs. */
void pm_scheduler_wait(struct pm_scheduler *scheduler);

#endif
