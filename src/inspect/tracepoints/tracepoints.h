/* The text and the fields of tracepoint samples, from the formats that their recording carries. */
#ifndef PM_INSPECT_TRACEPOINTS_TRACEPOINTS_H
#define PM_INSPECT_TRACEPOINTS_TRACEPOINTS_H

#include "inspect/tracepoints/trace_fields.h"
#include "perfdata/header.h"

/** One for each thread. It reads a format when the first sample asks for it. */
struct pm_tracepoints;

/** Names the kernel function at @vaddr and gives its start, or returns NULL. For %ps. */
typedef const char *pm_kernel_function_finder(void *context, uint64_t vaddr,
					      uint64_t *out_start_vaddr);

/** Borrows @header, and adds to its notes. @finder may be NULL. */
struct pm_error *pm_tracepoints_new(const struct pm_header *header,
				    pm_kernel_function_finder *finder, void *context,
				    struct pm_tracepoints **out);
void pm_tracepoints_free(struct pm_tracepoints *tracepoints);

/** *out lives as long as @tracepoints, and is NULL when @event has no format. */
struct pm_error *pm_tracepoints_fields(struct pm_tracepoints *tracepoints,
				       const struct pm_event *event,
				       const struct pm_trace_fields **out);
/**
 * Appends what perf prints for a sample's @raw data, as printable text without a line end. A format
 * that libtraceevent cannot follow gives "name=value" pairs, and no format gives nothing.
 */
struct pm_error *pm_tracepoints_put(struct pm_tracepoints *tracepoints,
				    const struct pm_event *event, struct pm_bytes raw,
				    struct pm_buffer *out);

#endif
