/* Finds impossibly long periods. One such sample would outweigh all the others together. */
#ifndef PM_PERFDATA_PERIODS_H
#define PM_PERFDATA_PERIODS_H

#include "base/notes.h"

/**
 * Notes as damage a @period of the event @name that does not fit into the @span_ns between the
 * first sample and the last. It is not for tracepoints or blocked time, whose periods are free.
 */
void pm_period_check(struct pm_notes *notes, const char *name, bool counts_time, uint64_t period,
		     uint64_t span_ns);

#endif
