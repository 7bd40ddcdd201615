/* Comparing two compiler profiles, function by function. */
#ifndef PM_JOB_DIFF_SOURCES_H
#define PM_JOB_DIFF_SOURCES_H

#include "job/load.h"
#include "pgo/compare.h"

/** The `diff` hook of the LLVM and GCC input kinds. */
struct pm_error *pm_job_diff_sources(struct pm_job *job, struct pm_input *before,
				     struct pm_input *after);

/** Reads two inputs, which must have counts, and compares them. */
struct pm_error *pm_job_compare_sources(struct pm_input *before, struct pm_input *after,
					struct pm_compiler_comparison *out);

#endif
