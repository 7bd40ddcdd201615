/*
 * Turns the hardware trace of a recording into ordinary samples, and merges them into its other
 * records in time order.
 *
 *     source    one pass: where the bytes are, and which code each thread had when
 *     pool      decodes pieces of the streams into steps, on all threads
 *     trace     merges the streams' steps by time
 *     sampler   follows calls and returns, and makes the samples
 */
#ifndef PM_TRACE_TRACE_H
#define PM_TRACE_TRACE_H

#include "trace/source.h"

struct pm_trace;

/**
 * Adds the events of the samples to the header of @reader, which has an `aux_info`. The caller
 * closes *@out even after a failure.
 */
struct pm_error *pm_trace_open(const struct pm_trace_request *request, struct pm_reader *reader,
			       struct pm_trace **out);
/** After the blocks that it lent have been released. */
void pm_trace_close(struct pm_trace *trace);

/** As pm_reader_next() and pm_reader_block(). At the end it notes what could not be decoded. */
struct pm_error *pm_trace_next(struct pm_trace *trace, const struct pm_record **out,
			       struct pm_block **out_block);
void pm_trace_progress(const struct pm_trace *trace, uint64_t *out_done, uint64_t *out_total);
const struct pm_trace_source *pm_trace_source(const struct pm_trace *trace);

#endif
