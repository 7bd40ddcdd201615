/*
 * Counts stacks in a table that fits a core's own cache, to add them to a profile many at a time.
 * Repeats then cost no lock, and the misses in the profile's large table overlap.
 */
#ifndef PM_PROFILE_STACK_BUFFER_H
#define PM_PROFILE_STACK_BUFFER_H

#include "profile/stacks.h"

struct pm_stack_buffer;

/** For stacks of up to @max_depth frames. The caller frees *out with free(). */
struct pm_error *pm_stack_buffer_new(size_t max_depth, struct pm_stack_buffer **out);

/** Where to build the next stack, with the ids of the profile. */
struct pm_stack_key *pm_stack_buffer_next(struct pm_stack_buffer *buffer);
/** Counts one sample of the stack that was built. True if the buffer must now be emptied. */
bool pm_stack_buffer_count(struct pm_stack_buffer *buffer, size_t depth, uint64_t period);
/** Adds @weight times the counts to the rows of @profile, but not to its events, and forgets them.
 */
struct pm_error *pm_stack_buffer_empty(struct pm_stack_buffer *buffer,
				       struct pm_stack_profile *profile, unsigned worker,
				       uint64_t weight);

/** The place in the buffer of the stack that was counted last. */
uint32_t pm_stack_buffer_last(const struct pm_stack_buffer *buffer);
/** The profile's id for the stack that was at @place when the buffer was last emptied. */
uint32_t pm_stack_buffer_id(const struct pm_stack_buffer *buffer, uint32_t place);

#endif
