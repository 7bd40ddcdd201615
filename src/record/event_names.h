/* From an event's name, as perf spells it, to its type and config. */
#ifndef PM_RECORD_EVENT_NAMES_H
#define PM_RECORD_EVENT_NAMES_H

#include "record/kernel.h"

/**
 * Sets the type, config and precision of @attr, and the exclusions that modifiers such as ":u" ask
 * for. *@out_stem_length is the length of @name without those modifiers.
 */
struct pm_error *pm_event_name_parse(const char *name, struct perf_event_attr *attr,
				     size_t *out_stem_length);

#endif
