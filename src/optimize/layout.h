/* The recipes that rearrange machine code. Each adds to a @candidate that starts as another's copy.
 */
#ifndef PM_OPTIMIZE_LAYOUT_H
#define PM_OPTIMIZE_LAYOUT_H

#include "optimize/candidate.h"

const char *pm_propeller_obstacle(struct pm_loop *loop);
struct pm_error *pm_propeller_apply(struct pm_loop *loop, struct pm_candidate *candidate);

const char *pm_bolt_obstacle(struct pm_loop *loop);
struct pm_error *pm_bolt_apply(struct pm_loop *loop, struct pm_candidate *candidate);

#endif
