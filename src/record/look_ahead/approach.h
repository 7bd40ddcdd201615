/*
 * How a thread that has ticked can be looked at without harm.
 *
 * A stop that finds a thread in a system call can cut that call short. And a signal to a process is
 * addressed to one of its threads: the main one, or for SIGCHLD the child's parent. While that one
 * is traced, the kernel wakes another instead, even for a signal that the process ignores, and the
 * other's system call fails with EINTR.
 */
#ifndef PM_RECORD_LOOK_AHEAD_APPROACH_H
#define PM_RECORD_LOOK_AHEAD_APPROACH_H

#include "record/look_ahead/ticks.h"

enum pm_approach {
	PM_APPROACH_HOLD,
	PM_APPROACH_GLANCE,
	PM_APPROACH_MAY_BE_IN_KERNEL,
	PM_APPROACH_TOO_LATE_TO_GLANCE,
};

/** The thread of a tick that has been taken. */
struct pm_ticked_thread {
	struct pm_ticks *ticks;
	const struct pm_tick *tick;
	int stat_fd;
};

struct pm_ticked_thread pm_ticked_thread_open(struct pm_ticks *ticks, const struct pm_tick *tick);
/** With @always_stops, the thread's siblings are not considered. */
enum pm_approach pm_ticked_thread_approach(const struct pm_ticked_thread *thread,
					   bool always_stops);
/** Whether it has not run since its tick. */
bool pm_ticked_thread_is_still(const struct pm_ticked_thread *thread);
void pm_ticked_thread_fini(struct pm_ticked_thread *thread);

#endif
