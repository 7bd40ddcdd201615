/* One event on its way into a plan, and what it gives up where the kernel will not have it. */
#ifndef PM_RECORD_EVENTS_PENDING_EVENT_H
#define PM_RECORD_EVENTS_PENDING_EVENT_H

#include "record/events/event_names.h"
#include "record/events/plan.h"

struct pm_draft {
	const struct pm_recorder_options *options;
	const struct pm_recorder_event *request;
	struct pm_notes *notes; /* NULL in a trial */
	struct pm_named_event event;
	struct perf_event_attr attr;
	/* The rate that was asked for, if any. A period comes first. */
	uint64_t period;
	uint64_t frequency_hz;
	bool is_computed; /* its samples come from look-ahead */
};

static inline bool pm_draft_is_timer(const struct pm_draft *draft)
{
	return draft->attr.type == PERF_TYPE_SOFTWARE &&
	       draft->attr.config <= PERF_COUNT_SW_TASK_CLOCK;
}

/** Adds the branch stack that the options ask for to the samples. */
void pm_draft_ask_for_branches(struct pm_draft *draft);
/** Makes @plan look ahead, at the ticks of this event or of the timer. */
struct pm_error *pm_draft_compute_branches(struct pm_draft *draft, struct pm_plan *plan);
/**
 * Changes a complete attr as far as this machine and user need, and says how. *@out_number is 0 if
 * it can then be opened, else the error number.
 */
struct pm_error *pm_draft_fall_back(struct pm_draft *draft, struct pm_arena *arena,
				    int *out_number);

#endif
