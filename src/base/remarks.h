/* Frames that stand for no code, but tell the reader where a stack is not whole. */
#ifndef PM_BASE_REMARKS_H
#define PM_BASE_REMARKS_H

#include "base/text.h"

#define PM_TRUNCATED_FRAME "[truncated]" /* at the root of a stack that was cut */
#define PM_GAP_FRAME "[missing callers]" /* between two frames */

/** The one of those that @name is, or NULL. */
static inline const char *pm_remark_named(const char *name)
{
	if (pm_text_equal(name, PM_TRUNCATED_FRAME))
		return PM_TRUNCATED_FRAME;
	return pm_text_equal(name, PM_GAP_FRAME) ? PM_GAP_FRAME : NULL;
}

#endif
