/* The samples that one operation of Arm SPE gives: one for each event that it is a case of. */
#ifndef PM_TRACE_OPERATIONS_H
#define PM_TRACE_OPERATIONS_H

#include "trace/samples.h"

/** *@unsampled counts the stream's operations since its last sample of `instructions`. */
struct pm_error *pm_operation_sample(struct pm_trace_samples *samples,
				     const struct pm_spe_operation *operation,
				     const struct pm_traced_thread *thread, uint64_t moment,
				     uint64_t *unsampled);

#endif
