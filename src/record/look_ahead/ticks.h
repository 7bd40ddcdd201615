/*
 * The ticks of one CPU, and whether a thread that ticked is safe to stop.
 *
 * A stop that finds a thread in a system call can cut that call short. So ticks come only from
 * user code, and the worker runs on the same CPU: waking it takes the CPU from the thread where it
 * ticked. The switch records in the ring show whether that happened.
 */
#ifndef PM_RECORD_LOOK_AHEAD_TICKS_H
#define PM_RECORD_LOOK_AHEAD_TICKS_H

#include "record/counters.h"

#define PM_MAX_WAITING_TICKS 64

enum pm_tick_state {
	PM_TICK_RUNNING,
	PM_TICK_PREEMPTED_AT_ONCE,
	PM_TICK_RAN_ON,
	PM_TICK_BLOCKED,
};

struct pm_tick {
	pid_t pid;
	pid_t tid;
	uint64_t time_ns;
	uint64_t period;
	enum pm_tick_state state;
};

struct pm_ticks {
	struct pm_ring *ring; /* set by the caller */
	struct pm_tick waiting[PM_MAX_WAITING_TICKS];
	size_t count;
	uint64_t passed_over; /* the caller may reset it */
	struct pm_buffer records;
};

/** The event that ticks, given the one that the recording describes. */
struct perf_event_attr pm_ticks_attr(const struct perf_event_attr *recorded);
/** The newest tick whose thread can be stopped right now. False when there is none. */
bool pm_ticks_next(struct pm_ticks *ticks, struct pm_tick *out);
void pm_ticks_fini(struct pm_ticks *ticks);

#endif
