/*
 * Counts stacks in tables that fit a core's own cache, to add them to a profile many at a time.
 * Repeats then cost no lock, and the misses in the profile's large tables overlap.
 */
#ifndef PM_PROFILE_STACK_BUFFER_H
#define PM_PROFILE_STACK_BUFFER_H

#include "profile/stacks.h"

struct pm_stack_buffer;

/** For stacks of up to @max_depth frames. The caller frees *out with free(). */
struct pm_error *pm_stack_buffer_new(size_t max_depth, struct pm_stack_buffer **out);

/** Where to build the next list of callers, with the ids of the profile. */
uint32_t *pm_stack_buffer_next_list(struct pm_stack_buffer *buffer);
/** Returns a *draft id* for the list that was built, which holds until the buffer is emptied. */
uint32_t pm_stack_buffer_add_list(struct pm_stack_buffer *buffer, size_t count);
/**
 * Counts one sample. Its callers have the profile's id, or a draft id. True if the buffer must now
 * be emptied.
 */
bool pm_stack_buffer_count(struct pm_stack_buffer *buffer, const struct pm_stack_row *row,
			   uint64_t period);
/** Adds @weight times the counts to the rows of @profile, but not to its events. */
struct pm_error *pm_stack_buffer_empty(struct pm_stack_buffer *buffer,
				       struct pm_stack_profile *profile, unsigned worker,
				       uint64_t weight);

/** The place in the buffer of the stack that was counted last. */
uint32_t pm_stack_buffer_last(const struct pm_stack_buffer *buffer);
/** The profile's id for the stack that was at @place when the buffer was last emptied. */
uint32_t pm_stack_buffer_id(const struct pm_stack_buffer *buffer, uint32_t place);
/** The same for the list that had @draft_id. */
uint32_t pm_stack_buffer_list_id(const struct pm_stack_buffer *buffer, uint32_t draft_id);

#endif
