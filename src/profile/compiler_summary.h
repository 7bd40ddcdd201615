/* The distribution of a profile's counts, from which compilers take their hot threshold. */
#ifndef PM_PROFILE_COMPILER_SUMMARY_H
#define PM_PROFILE_COMPILER_SUMMARY_H

#include "profile/compiler_profile.h"

#define PM_CUTOFF_COUNT 16
/** The cutoff at 99%, where LLVM draws the line between hot and warm. */
#define PM_HOT_CUTOFF 11

/** The largest counts that together make up a share of the total. */
struct pm_cutoff {
	uint32_t per_million;
	uint64_t smallest_count;
	uint64_t line_count;
};

struct pm_compiler_summary {
	uint64_t total;
	uint64_t largest_count;
	uint64_t largest_head;
	uint64_t line_count;
	uint64_t function_count;
	struct pm_cutoff cutoffs[PM_CUTOFF_COUNT];
};

struct pm_error *pm_compiler_summarize(const struct pm_compiler_profile *profile,
				       struct pm_compiler_summary *out);

#endif
