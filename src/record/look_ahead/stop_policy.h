/*
 * Decides whether a thread that has ticked may be stopped, or must be read without a stop.
 *
 * A stop that finds a thread in a system call can cut that call short. And a signal to a process is
 * addressed to one of its threads: the main one, or for SIGCHLD the child's parent. While that one
 * is traced, the kernel wakes another instead, even for a signal that the process ignores, and the
 * other's system call fails with EINTR.
 */
#ifndef PM_RECORD_LOOK_AHEAD_STOP_POLICY_H
#define PM_RECORD_LOOK_AHEAD_STOP_POLICY_H

#include "record/look_ahead/ticks.h"

enum pm_stop_policy {
	PM_POLICY_HOLD,
	PM_POLICY_NONSTOP,
	PM_POLICY_MAY_BE_IN_KERNEL,
	PM_POLICY_TOO_LATE_FOR_NONSTOP,
};

/** What the scheduler has counted for a thread. All zeros on a kernel that does not count. */
struct pm_schedstat {
	uint64_t count;
	uint64_t waited_ns;
};

/** A thread that sleeps until a tick wakes it. */
struct pm_sleeper {
	int schedstat_fd;
	struct pm_schedstat before_sleep;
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
	uint64_t timeslices; /* when it was opened */
	bool was_displaced;  /* by then it had made way for the caller, and done nothing else */
};

/** @sleeper is the calling thread. */
struct pm_ticked_thread pm_ticked_thread_open(struct pm_ticks *ticks, const struct pm_tick *tick,
					      const struct pm_sleeper *sleeper);
/** With @always_stops, the thread's siblings are not considered. */
enum pm_stop_policy pm_ticked_thread_policy(const struct pm_ticked_thread *thread,
					    bool always_stops);
/** For PM_POLICY_NONSTOP: whether it still has not run since its tick. */
bool pm_ticked_thread_is_still(const struct pm_ticked_thread *thread);
void pm_ticked_thread_fini(struct pm_ticked_thread *thread);

#endif
