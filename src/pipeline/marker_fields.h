/* The fields of a tracepoint sample, as a timeline keeps them for its marker. */
#ifndef PM_PIPELINE_MARKER_FIELDS_H
#define PM_PIPELINE_MARKER_FIELDS_H

#include "inspect/tracepoints/trace_fields.h"

/**
 * Appends what pm_timeline_add_detail() takes. @fields may be NULL. A profile is made to be passed
 * on, so any value that could be an address in the kernel is hidden.
 */
void pm_marker_put_detail(const char *name, const struct pm_trace_fields *fields,
			  struct pm_bytes raw, struct pm_buffer *out);

#endif
