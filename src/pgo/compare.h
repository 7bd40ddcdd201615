/* How alike two compiler profiles are. Each count is taken as a share of its profile's total. */
#ifndef PM_PGO_COMPARE_H
#define PM_PGO_COMPARE_H

#include "profile/branches.h"
#include "profile/compiler_profile.h"

struct pm_function_totals {
	const char *title;
	uint64_t totals[2];
};

/** All zeros is empty. An overlap is the sum of the smaller of each two shares, from 0 to 1. */
struct pm_compiler_comparison {
	PM_VECTOR(struct pm_function_totals) functions; /* in no order */
	uint64_t totals[2];
	double function_overlap;
	double line_overlap;
	struct pm_arena titles;
};

struct pm_error *pm_compiler_compare(const struct pm_compiler_profile *before,
				     const struct pm_compiler_profile *after,
				     struct pm_compiler_comparison *out);
void pm_compiler_comparison_fini(struct pm_compiler_comparison *comparison);
/** Sorts the functions by their change and appends a table of the first, or of @all that changed.
 */
void pm_compiler_comparison_put(struct pm_compiler_comparison *comparison, bool all,
				struct pm_buffer *out);
/** Appends the first profile's hot functions, and then those that only the second one has. */
void pm_compiler_comparison_put_hot(struct pm_compiler_comparison *comparison,
				    double cutoff_percent, struct pm_buffer *out);

#endif
