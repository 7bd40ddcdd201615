/* What names a profile has. A stand-in (base/stand_in.h) does not count as one. */
#ifndef PM_PROFILE_NAMED_H
#define PM_PROFILE_NAMED_H

#include "base/stand_in.h"
#include "profile/stacks.h"

static inline bool pm_stack_profile_is_named(const struct pm_stack_profile *profile,
					     uint32_t location)
{
	size_t count;
	const struct pm_line *lines = pm_stack_profile_lines_of(profile, location, &count);
	if (count != 1)
		return count != 0;
	const struct pm_function *function = pm_stack_profile_function_at(profile, lines->function);
	return !pm_name_is_stand_in(pm_stack_profile_text(profile, function->name));
}

static inline bool pm_stack_profile_has_inline_frames(const struct pm_stack_profile *profile)
{
	size_t depth = 0;
	for (uint32_t location = 0; depth < 2 && location < profile->lines.count; location++)
		pm_stack_profile_lines_of(profile, location, &depth);
	return depth > 1;
}

#endif
