/* What a thread does over a stretch of its life, and the two events that measure those stretches.
 */
#ifndef PM_BASE_ACTIVITY_H
#define PM_BASE_ACTIVITY_H

#include "base/text.h"

#define PM_WALL_EVENT "wall"	   /* every activity */
#define PM_OFF_CPU_EVENT "off-cpu" /* PM_BLOCKED and PM_PREEMPTED, which are the *waits* */

enum pm_activity {
	PM_NO_ACTIVITY, /* of the samples of all other events */
	PM_RUNNING,
	PM_BLOCKED,   /* it left the CPU to wait for something, such as a lock or a disk */
	PM_PREEMPTED, /* it could have run, but had no CPU */
	PM_UNTRACED,  /* the records that would tell were lost */
};

static inline bool pm_activity_is_wait(enum pm_activity activity)
{
	return activity == PM_BLOCKED || activity == PM_PREEMPTED;
}

static inline bool pm_event_name_is_of_waits(const char *name)
{
	return pm_text_equal(name, PM_WALL_EVENT) || pm_text_equal(name, PM_OFF_CPU_EVENT);
}

#endif
