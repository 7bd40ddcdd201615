/* Turns the ticks of one CPU into samples. */
#ifndef PM_RECORD_LOOK_AHEAD_WORKER_H
#define PM_RECORD_LOOK_AHEAD_WORKER_H

#include "record/bursts/outbox.h"
#include "record/events/counters.h"
#include "record/look_ahead/budget.h"
#include "record/look_ahead/roster.h"

struct pm_burst_worker_options {
	struct pm_ring *ring;
	struct perf_event_attr attr; /* of the ticks */
	struct pm_outbox *outbox;
	struct pm_roster *roster;
	struct pm_budget *budget;
	uint32_t burst_length;
	pid_t child; /* see struct pm_tracee */
	int stop_fd; /* the worker ends once this is readable */
};

struct pm_burst_worker;

/** Returns once it is ready for its first tick. */
struct pm_error *pm_burst_worker_start(const struct pm_burst_worker_options *options,
				       struct pm_burst_worker **out);
/**
 * Waits for its threads and frees it. False if one is stuck, as a target can make it by never
 * answering a page fault: it then keeps its memory, and the options' must be left to it.
 */
bool pm_burst_worker_finish(struct pm_burst_worker *worker);

#endif
