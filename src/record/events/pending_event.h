/* An event whose attr is still being chosen, and its fallbacks where the kernel refuses it. */
#ifndef PM_RECORD_EVENTS_PENDING_EVENT_H
#define PM_RECORD_EVENTS_PENDING_EVENT_H

#include "record/events/event_names.h"
#include "record/events/options.h"

struct pm_pending_event {
	const struct pm_recorder_options *options;
	const struct pm_recorder_event *request;
	struct pm_notes *notes; /* NULL while a fallback is only being tried */
	struct pm_named_event event;
	struct perf_event_attr attr;
	/* The rate that was asked for, if any. A period comes first. */
	uint64_t period;
	uint64_t frequency_hz;
	bool is_computed;	/* its samples come from look-ahead */
	bool is_left_to_agents; /* as the kernel denies every perf event */
};

/** Makes it the timer of agents, if no perf event can be had and that would do. Returns why none
 * can. */
struct pm_error *pm_pending_event_leave_to_agents(struct pm_pending_event *pending);
/** Adds the branch stack that the options ask for to the samples. */
void pm_pending_event_ask_for_branches(struct pm_pending_event *pending);
/** Prepares the event, or the timer in its place, to start the bursts of look-ahead. */
struct pm_error *pm_pending_event_compute_branches(struct pm_pending_event *pending);
/**
 * Changes a complete attr as far as this machine and user need, and says how. *@out_number is 0 if
 * it can then be opened, else the error number.
 */
struct pm_error *pm_pending_event_fall_back(struct pm_pending_event *pending,
					    struct pm_arena *arena, int *out_number);

#endif
