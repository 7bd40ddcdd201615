/* How counts are turned into a line-based profile, and how well that went. */
#ifndef PM_PGO_LINE_OPTIONS_H
#define PM_PGO_LINE_OPTIONS_H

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

#endif
