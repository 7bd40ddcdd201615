/*
 * From a binary's counts to a line-based compiler profile. A line's count is the highest among its
 * bytes, and an instance's total is the sum over its bytes. For LLVM the rules are llvm-profgen's,
 * and for GCC they are those of autofdo's create_gcov, with one repair: see repair_entries().
 */
#ifndef PM_PGO_LINE_PROFILE_H
#define PM_PGO_LINE_PROFILE_H

#include "pgo/line_options.h"

/** Fills in an empty profile. */
struct pm_error *pm_line_profile_build(const struct pm_binary_counts *counts,
				       const struct pm_line_options *options,
				       struct pm_compiler_profile *profile,
				       struct pm_line_report *out);
/** A call that was copied ran as often as all its copies together. */
struct pm_error *pm_line_profile_raise_to_calls(struct pm_compiler_profile *profile);

#endif
