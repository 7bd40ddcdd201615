/* Finds by trial the closest form of an event that the kernel takes. */
#ifndef PM_RECORD_EVENTS_NEGOTIATE_H
#define PM_RECORD_EVENTS_NEGOTIATE_H

#include "record/events/event_names.h"

/**
 * Tries @attr, switched off, on each type of core. If need be it lowers the precision, counts
 * guests too, and takes out of @event the cores that cannot count it. Returns 0, or else the
 * error number and changes nothing.
 */
int pm_negotiate(struct perf_event_attr *attr, struct pm_named_event *event, bool is_system_wide);

#endif
