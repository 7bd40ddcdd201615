/* Frames that stand for no code, but say where a stack is not whole, or why its thread waits. */
#ifndef PM_BASE_REMARKS_H
#define PM_BASE_REMARKS_H

#include "base/text.h"

#define PM_TRUNCATED_FRAME "[truncated]" /* at the root of a stack that was cut */
#define PM_GAP_FRAME "[missing callers]" /* between two frames */
/* At the leaf, for each enum pm_activity. A running thread has one only where it has no stack. */
#define PM_RUNNING_FRAME "[running]"
#define PM_BLOCKED_FRAME "[blocked]"
#define PM_PREEMPTED_FRAME "[preempted]"
#define PM_UNTRACED_FRAME "[untraced]"

/** The one of those that @name is, or NULL. */
static inline const char *pm_remark_named(const char *name)
{
	static const char *const remarks[] = { PM_TRUNCATED_FRAME, PM_GAP_FRAME,
					       PM_RUNNING_FRAME,   PM_BLOCKED_FRAME,
					       PM_PREEMPTED_FRAME, PM_UNTRACED_FRAME };
	for (size_t i = 0; *name == '[' && i < PM_COUNTOF(remarks); i++) {
		if (pm_text_equal(name, remarks[i]))
			return remarks[i];
	}
	return NULL;
}

#endif
