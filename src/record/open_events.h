/* Opens the events of a plan on its target. */
#ifndef PM_RECORD_OPEN_EVENTS_H
#define PM_RECORD_OPEN_EVENTS_H

#include "record/events/counters.h"
#include "record/events/plan.h"
#include "record/scope.h"

/** Maps the rings of @set, which is empty, and opens the events. Each one in @plan gets its ids. */
struct pm_error *pm_events_open(struct pm_plan *plan, const struct pm_recorder_options *options,
				const struct pm_scope *scope, struct pm_counter_set *set);
/** Opens those of a whole system anew on the CPU of @ring, under the ids that they had. */
struct pm_error *pm_events_reopen(const struct pm_plan *plan, struct pm_counter_set *set,
				  struct pm_ring *ring);

#endif
