/*
 * Derives the events `wall` and `off-cpu` from the records that the sequencer sees. This file
 * finds each record's thread and meaning, and life.h does the accounting.
 */
#ifndef PM_PIPELINE_WAITS_H
#define PM_PIPELINE_WAITS_H

#include "pipeline/wait_samples.h"

struct pm_waits;

/**
 * Adds the events to the header, if @consumers are to get them, and else leaves *@out alone. Call
 * it before the events are reviewed.
 */
struct pm_error *pm_waits_open(const struct pm_wait_outlet *outlet,
			       const struct pm_consumer *consumers, size_t consumer_count,
			       struct pm_waits **out);
/** As in struct pm_recording. */
const struct pm_event *pm_waits_leading_event(const struct pm_waits *waits);
/** After the scheduler is freed. */
void pm_waits_close(struct pm_waits *waits);

/** Whether the samples of @event are of no use but to give waits their stacks. */
bool pm_waits_hide_event(const struct pm_waits *waits, const struct pm_event *event);
/** For every record, before it takes effect. */
struct pm_error *pm_waits_add(struct pm_waits *waits, const struct pm_record *record);
/** Ends the waits that are still open, and notes the time that has no stack. */
struct pm_error *pm_waits_finish(struct pm_waits *waits);

#endif
