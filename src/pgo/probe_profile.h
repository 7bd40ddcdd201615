/*
 * From a binary's counts to a probe-based compiler profile. A probe's count is the sum over its
 * copies, which is what makes it better than a line's: the highest among the line's instructions
 * is too low once a loop is unrolled or a tail is duplicated.
 */
#ifndef PM_PGO_PROBE_PROFILE_H
#define PM_PGO_PROBE_PROFILE_H

#include "pgo/probe_index.h"

/** Fills in an empty profile. */
struct pm_error *pm_probe_profile_build(const struct pm_binary_counts *counts,
					const struct pm_line_options *options,
					struct pm_compiler_profile *profile,
					struct pm_line_report *out);

#endif
