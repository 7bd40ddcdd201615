/*
 * One event is often recorded in halves: once for each type of core, or as :u and :k. A graph of
 * one half would leave out the rest of the work.
 */
#ifndef PM_PROFILE_HALVES_H
#define PM_PROFILE_HALVES_H

#include "base/notes.h"
#include "profile/stacks.h"

/** Makes one event of those that count the same thing, unless they could count it twice. */
struct pm_error *pm_stack_profile_join_halves(struct pm_stack_profile *profile,
					      struct pm_notes *notes);

#endif
