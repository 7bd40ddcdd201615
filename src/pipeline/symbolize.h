/* Names the locations of a stack profile, each distinct one once. */
#ifndef PM_PIPELINE_SYMBOLIZE_H
#define PM_PIPELINE_SYMBOLIZE_H

#include "profile/stacks.h"

struct pm_symbolize_options {
	struct pm_binaries *binaries;
	struct pm_notes *notes;
	unsigned jobs;
	bool symbols_only; /* --no-inline: no DWARF is read */
};

/**
 * Fills in `lines` for the locations that have none, where a name can be found. Kernel locations
 * that came with a name gain lines and inline frames where there is debug info.
 */
struct pm_error *pm_stack_profile_symbolize(struct pm_stack_profile *profile,
					    const struct pm_symbolize_options *options);
/**
 * Prepares two symbolized profiles for being compared by name. The text of `perf script` says less
 * than a recording: it has no parameters, and inlined functions only within call chains. So if just
 * one of the two was read from such text, the other is named again to say no more than that one.
 */
struct pm_error *pm_stack_profiles_name_alike(struct pm_stack_profile *a,
					      struct pm_stack_profile *b,
					      struct pm_binaries *binaries, unsigned jobs);

bool pm_stack_profile_has_inline_frames(const struct pm_stack_profile *profile);

#endif
