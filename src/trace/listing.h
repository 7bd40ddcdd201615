/* Lists the packets of a hardware trace, for `dump`. */
#ifndef PM_TRACE_LISTING_H
#define PM_TRACE_LISTING_H

#include "trace/piece.h"

/** Set `source.request`, which needs no binaries, and zero the rest. */
struct pm_trace_listing {
	struct pm_trace_source source;
	bool is_open;
	const struct pm_trace_decoder *decoder; /* NULL if the trace cannot be listed */
	void *shared;
};

/** Appends the packets of the AUXTRACE @record to @text, which it drains to @output. */
struct pm_error *pm_trace_listing_put(struct pm_trace_listing *listing,
				      const struct pm_record *record, struct pm_buffer *text,
				      struct pm_output *output);
void pm_trace_listing_fini(struct pm_trace_listing *listing);

#endif
