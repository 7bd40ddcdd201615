/*
 * The one path from a recording to a result. Threads take turns to read, order and apply mapping
 * changes. The records that a thread read in one turn are a *batch*, which it then hands to the
 * *consumers*: the code that makes something of them.
 */
#ifndef PM_PIPELINE_PIPELINE_H
#define PM_PIPELINE_PIPELINE_H

#include "pipeline/consumer.h"

/** With jobs == 1, consumers see every item on the calling thread, in order. */
struct pm_error *pm_pipeline_run(struct pm_input *input, const struct pm_pipeline_options *options,
				 const struct pm_consumer *consumers, size_t consumer_count);

/* The same in steps, for callers that pull. All arguments are borrowed until it is closed. */

struct pm_pipeline;

struct pm_error *pm_pipeline_open(struct pm_input *input, const struct pm_pipeline_options *options,
				  const struct pm_consumer *consumers, size_t consumer_count,
				  struct pm_pipeline **out);
/** Hands one batch of records to the consumers. At the end it finishes them. */
struct pm_error *pm_pipeline_step(struct pm_pipeline *run, bool *out_has_ended);
void pm_pipeline_close(struct pm_pipeline *run);
PM_DEFINE_AUTO(pm_pipeline, pm_pipeline_close)

#endif
