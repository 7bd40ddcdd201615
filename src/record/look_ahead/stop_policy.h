/*
 * Decides whether a thread that has ticked is still in user code. A stop that finds it in a system
 * call can cut that call short.
 */
#ifndef PM_RECORD_LOOK_AHEAD_STOP_POLICY_H
#define PM_RECORD_LOOK_AHEAD_STOP_POLICY_H

#include "os/task.h"
#include "record/look_ahead/ticks.h"

enum pm_whereabouts {
	PM_STILL_AT_ITS_TICK,
	PM_LIKELY_IN_USER_CODE,
	PM_MAYBE_IN_KERNEL,
};

/** The thread of a tick that has been taken. */
struct pm_ticked_thread {
	struct pm_ticks *ticks;
	const struct pm_tick *tick;
	struct pm_task_stat stat;
	int schedstat_fd;
	uint64_t timeslices; /* when it was opened; 0 on a kernel that does not count them */
};

struct pm_ticked_thread pm_ticked_thread_open(struct pm_ticks *ticks, const struct pm_tick *tick);
/** To be asked last before the stop, as the thread may get a CPU at any time. */
enum pm_whereabouts pm_ticked_thread_locate(const struct pm_ticked_thread *thread);
void pm_ticked_thread_fini(struct pm_ticked_thread *thread);

#endif
