/* What Go's compiler takes from a pprof profile: the weight of each call, by its caller's line. */
#ifndef PM_PGO_GO_EDGES_H
#define PM_PGO_GO_EDGES_H

#include "profile/compiler_profile.h"
#include "profile/stacks.h"

/** Fills in the empty @out, in which only calls have counts. Its compiler stays unknown. */
struct pm_error *pm_go_edges(const struct pm_stack_profile *stacks,
			     struct pm_compiler_profile *out);

#endif
