/*
 * From counts by chain of calls to a context-sensitive profile: one record for each function and
 * each list of call probes that leads to it, whether those calls were inlined or not.
 */
#ifndef PM_PGO_CONTEXT_PROFILE_H
#define PM_PGO_CONTEXT_PROFILE_H

#include "pgo/contexts.h"
#include "pgo/probe_index.h"

/** Fills in an empty profile, with at most @depth callers in a context. Sorts @contexts. */
struct pm_error *pm_context_profile_build(const struct pm_binary_counts *counts,
					  struct pm_context_counts *contexts, size_t depth,
					  const struct pm_line_options *options,
					  struct pm_compiler_profile *profile,
					  struct pm_line_report *out);

/**
 * Adds each context that is not hot to its function's record without callers. Clang would not
 * inline along it, and such contexts are most of a profile's size.
 */
struct pm_error *pm_context_profile_merge_cold(struct pm_compiler_profile *profile);

#endif
