/* The samples that are not CPU time, as CTF events under their own names. */
#ifndef PM_PERFVIEW_SAMPLE_EVENTS_H
#define PM_PERFVIEW_SAMPLE_EVENTS_H

#include "format/ctf.h"
#include "pipeline/pipeline.h"

/**
 * Writes one stream. A tracepoint has its own fields; any other event has its address and period.
 * With @is_scrubbed, only exec and exit keep their fields, and no address is the kernel's. Appends
 * "NAME COUNT, NAME COUNT" to @counts.
 */
struct pm_error *pm_sample_events_convert(struct pm_input *input,
					  const struct pm_pipeline_options *options,
					  bool is_scrubbed, struct pm_ctf *ctf,
					  struct pm_buffer *counts, bool *out_has_process_events);

#endif
