/*
 * The workers and the ring of batches between them and the sequencer. Batches are worked on in
 * any order but retired in the order they were filled, which keeps their text in order. When the
 * ring is full the sequencer's thread works too, so N jobs are N threads.
 *
 *     retired ........ taken ........ submitted
 *        | done or being | waiting     | being filled
 *        | worked on     |             |
 */
#ifndef PM_PIPELINE_CREW_H
#define PM_PIPELINE_CREW_H

#include "pipeline/worker.h"

struct pm_crew;

/** @work must outlive the crew. @text_output may be NULL when no consumer writes text. */
struct pm_error *pm_crew_new(const struct pm_work *work, unsigned jobs,
			     struct pm_output *text_output, struct pm_crew **out);
void pm_crew_free(struct pm_crew *crew);

/** The batch to fill, until the next pm_crew_submit(). */
struct pm_batch *pm_crew_batch(struct pm_crew *crew);
struct pm_error *pm_crew_submit(struct pm_crew *crew);
/** Returns once every submitted batch is retired, and so no worker runs. */
struct pm_error *pm_crew_wait(struct pm_crew *crew);
/** Submits the last batch, waits, and merges the workers' results. */
struct pm_error *pm_crew_finish(struct pm_crew *crew);

#endif
