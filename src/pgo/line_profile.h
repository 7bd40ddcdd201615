/*
 * From a binary's counts to a line-based compiler profile. A line's count is the highest among its
 * bytes, and an instance's total is the sum over its bytes. For LLVM the rules are llvm-profgen's,
 * and for GCC they are those of autofdo's create_gcov.
 */
#ifndef PM_PGO_LINE_PROFILE_H
#define PM_PGO_LINE_PROFILE_H

#include "pgo/suffixes.h"
#include "profile/branches.h"

struct pm_line_options {
	enum pm_compiler compiler; /* that will read the profile */
	enum pm_suffix_rule suffixes;
	enum pm_count_kind kind; /* PM_COUNT_RANGE, or PM_COUNT_ADDRESS for plain samples */
	double smallest_share;	 /* functions with no more of the total are left out; 0 keeps all */
	bool is_flow_sensitive;	 /* its discriminators are used whole */
	bool ignores_factors;	 /* of unrolled and vectorized loops */
	unsigned jobs;
};

/** How well the binary explains its counts. Heat is the sum of the counts of bytes. */
struct pm_line_report {
	size_t hot_functions;
	size_t functions;
	uint64_t heat;
	uint64_t heat_without_lines;
	uint64_t heat_without_declarations; /* it has lines, but nothing to count them from */
	bool has_clang_code;
	bool has_discriminators; /* in that code */

	/* For probes. Code without any counts as code without lines. */
	size_t split_functions; /* Clang gives the probes of their split parts wrong addresses */
	uint64_t calls;		/* between functions with probes */
	uint64_t calls_without_probes; /* calls that the optimizer merges lose theirs */
};

/** Fills in an empty profile. */
struct pm_error *pm_line_profile_build(const struct pm_binary_counts *counts,
				       const struct pm_line_options *options,
				       struct pm_compiler_profile *profile,
				       struct pm_line_report *out);
/** A call that was copied ran as often as all its copies together. */
struct pm_error *pm_line_profile_raise_to_calls(struct pm_compiler_profile *profile);

#endif
