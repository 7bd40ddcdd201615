/* An event's attributes under the names of struct perf_event_attr. */
#ifndef PM_INSPECT_ATTR_TEXT_H
#define PM_INSPECT_ATTR_TEXT_H

#include "perfdata/event.h"

/** By bit of sample_type. Ends with NULL. */
extern const char *const pm_sample_field_names[];

/** Appends ", NAME = VALUE" for each attribute that is not zero. */
void pm_attr_put_text(const struct pm_attr *attr, struct pm_buffer *out);

#endif
