/* The names of events in a scrubbed recording. */
#ifndef PM_REWRITE_EVENT_NAMES_H
#define PM_REWRITE_EVENT_NAMES_H

#include "rewrite/disguise.h"
#include "rewrite/rewrite.h"

/**
 * Appends what may be shown of the name of @event. Probes are named for their program and function,
 * breakpoints for their address, and any event may be named by its user.
 */
struct pm_error *pm_scrub_put_event_name(const struct pm_scrub_options *options,
					 const struct pm_disguise *disguise,
					 const struct pm_recording *recording,
					 const struct pm_event *event, struct pm_buffer *out);

#endif
