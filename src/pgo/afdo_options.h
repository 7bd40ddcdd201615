/* The options and the state of a run of pgo/afdo.h, which its steps share. */
#ifndef PM_PGO_AFDO_OPTIONS_H
#define PM_PGO_AFDO_OPTIONS_H

#include "format/llvm/llvm.h"
#include "pgo/count_contexts.h"
#include "pgo/targets.h"

/** Which suffixes, such as ".cold", come off function names. "Selected" is the compiler's rule. */
enum pm_suffix_policy { PM_CUT_SELECTED_SUFFIXES, PM_CUT_ALL_SUFFIXES, PM_CUT_NO_SUFFIXES };

/** Zero is the default of each field but `form`. */
struct pm_afdo_options {
	enum pm_compiler compiler; /* that will read it; by default the one that built the target */
	enum pm_llvm_form form;	   /* of the file, if that is LLVM */

	/* For counting. */
	double threshold; /* functions with no larger a share of the total are left out */
	enum pm_suffix_policy suffixes;
	bool ignores_branches;
	bool ignores_probes;
	bool ignores_factors;	/* of unrolled and vectorized loops */
	bool is_flow_sensitive; /* even if the binary does not say so */
	bool counts_contexts;
	bool keeps_cold_contexts;
	uint64_t context_depth; /* the most callers to keep, up to PM_MAX_CONTEXT_DEPTH */
	bool lists_cold_symbols;

	/* For the file. */
	const char *stripped_functions; /* a regular expression for names to leave out */
	uint64_t max_call_targets;	/* on each line */
	uint64_t gcov_version;
	bool is_partial;
	struct pm_llvm_options llvm;
};

struct pm_afdo {
	struct pm_afdo_options options;
	struct pm_pgo pgo;
	struct pm_context_counting contexts; /* with `counts_contexts`, for pm_count_contexts() */
	/* Before the run, the inputs that are compiler profiles already. After it, the result. */
	struct pm_compiler_profile sum;
	struct pm_toolchain toolchain; /* of the first binary that `sum` is about */

	/** Optional: is lent the profile of each target, which is then not added to `sum`. */
	struct pm_error *(*receive)(void *context, const struct pm_target *target,
				    struct pm_compiler_profile *profile);
	/** Optional: makes the profile of a Go program, which takes call stacks. */
	struct pm_error *(*receive_go)(void *context, const struct pm_target *target);
	void *context;
};

#endif
