/* Makes a stack profile show calls as Go's own profiler does, since its compiler relies on that. */
#ifndef PM_PGO_GO_CALLS_H
#define PM_PGO_GO_CALLS_H

#include "profile/stacks.h"

/**
 * Leaves out the wrappers that the compiler makes, such as the one through which an interface
 * calls a method of a value. The compiler knows the call as one to the wrapped function, and would
 * otherwise neither devirtualize nor inline it. @profile has its names already.
 */
struct pm_error *pm_go_drop_wrappers(struct pm_stack_profile *profile);

/** Whether any function has the line at which it starts. Go counts call sites from there. */
bool pm_go_has_start_lines(const struct pm_stack_profile *profile);
/** Whether Go finds a call in some stack of @event: it reads only their innermost two frames. */
bool pm_go_has_calls(const struct pm_stack_profile *profile, uint32_t event);

#endif
