/*
 * Limits how many stacks of waits the kernel takes. Past PM_WAIT_STACKS_PER_SECOND switches, their
 * event is on for only a part of each cycle. Which waits begin in that part has nothing to do with
 * their kind or their length, whereas every Nth one could be the same step of a program's loop.
 */
#ifndef PM_RECORD_WAITS_GATE_H
#define PM_RECORD_WAITS_GATE_H

#include "record/events/counters.h"

#define PM_WAIT_STACKS_PER_SECOND 2000

/** All zeros is open. */
struct pm_gate {
	uint64_t switches; /* the caller adds those that it sees */
	uint64_t recent_switches;
	uint64_t cycle_start_ns;
	uint64_t closing_ns;
	uint64_t cycle_end_ns;
	uint64_t cost_ns; /* of opening it */
};

/** Opens or closes the gate of @counters if that is due, and returns when to call again. */
uint64_t pm_gate_follow(struct pm_gate *gate, struct pm_counter_set *counters);

#endif
