/* What the name of an event says, such as "cpu_core/cycles/u": what is counted, and where. */
#ifndef PM_BASE_EVENT_SCOPE_H
#define PM_BASE_EVENT_SCOPE_H

#include "base/macros.h"

/** The strings are parts of the name, and do not end in a NUL. */
struct pm_event_scope {
	const char *stem; /* what is counted: "cycles" */
	size_t stem_size;
	const char *core_type; /* the PMU of one type of core; empty for all cores */
	size_t core_type_size;
	unsigned levels;   /* a bit each for user, kernel and hypervisor */
	unsigned machines; /* a bit each for guest and host */
};

struct pm_event_scope pm_event_scope_of(const char *name);
/** Whether two events with one stem can never count the same thing twice. */
bool pm_event_scopes_are_disjoint(const struct pm_event_scope *a, const struct pm_event_scope *b);

#endif
