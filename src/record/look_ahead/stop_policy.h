/*
 * How a thread that has ticked can be looked at without harm.
 *
 * A stop that finds a thread in a system call can cut that call short. And a signal to a process is
 * addressed to one of its threads: the main one, or for SIGCHLD the child's parent. While that one
 * is traced, the kernel wakes another instead, even for a signal that the process ignores, and the
 * other's system call fails with EINTR.
 */
#ifndef PM_RECORD_LOOK_AHEAD_STOP_POLICY_H
#define PM_RECORD_LOOK_AHEAD_STOP_POLICY_H

#include "record/look_ahead/ticks.h"

enum pm_approach {
	PM_APPROACH_HOLD,
	PM_APPROACH_GLANCE,
	PM_APPROACH_MAY_BE_IN_KERNEL,
	PM_APPROACH_TOO_LATE_TO_GLANCE,
};

/** What the scheduler has counted for a thread. All zeros on a kernel that does not count. */
struct pm_turns {
	uint64_t count;
	uint64_t waited_ns;
};

/** A thread that sleeps until a tick wakes it. */
struct pm_sleeper {
	int schedstat_fd;
	struct pm_turns at_bedtime;
	bool is_fresh; /* it has taken no tick since; the caller clears this */
};

/** For the calling thread. */
struct pm_sleeper pm_sleeper_open(void);
/** To be called just before it sleeps. */
void pm_sleeper_prepare(struct pm_sleeper *sleeper);
void pm_sleeper_fini(struct pm_sleeper *sleeper);

/** The thread of a tick that has been taken. */
struct pm_ticked_thread {
	struct pm_ticks *ticks;
	const struct pm_tick *tick;
	int stat_fd;
	int schedstat_fd;
	uint64_t turn_count; /* when it was opened */
	bool was_displaced;  /* by then it had made way for the caller, and done nothing else */
};

/** @sleeper is the calling thread. */
struct pm_ticked_thread pm_ticked_thread_open(struct pm_ticks *ticks, const struct pm_tick *tick,
					      const struct pm_sleeper *sleeper);
/** With @always_stops, the thread's siblings are not considered. */
enum pm_approach pm_ticked_thread_approach(const struct pm_ticked_thread *thread,
					   bool always_stops);
/** For PM_APPROACH_GLANCE: whether it still has not run since its tick. */
bool pm_ticked_thread_is_still(const struct pm_ticked_thread *thread);
void pm_ticked_thread_fini(struct pm_ticked_thread *thread);

#endif
