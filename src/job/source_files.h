/* Compiler profiles as files: reading, printing, comparing and encoding them. */
#ifndef PM_JOB_SOURCE_FILES_H
#define PM_JOB_SOURCE_FILES_H

#include "format/llvm/llvm.h"
#include "job/load.h"
#include "profile/source_compare.h"

/* The hooks that the LLVM and GCC input kinds share. */
struct pm_error *pm_job_load_source(struct pm_job *job, struct pm_input *input,
				    struct pm_load *load);
struct pm_error *pm_job_dump_source(struct pm_job *job, struct pm_input *input);
struct pm_error *pm_job_diff_sources(struct pm_job *job, struct pm_input *before,
				     struct pm_input *after);

/** Reads two inputs, which must have counts, and compares them. */
struct pm_error *pm_job_compare_sources(struct pm_input *before, struct pm_input *after,
					struct pm_source_comparison *out);

/**
 * Appends @profile in @form, or as gcov of its `gcov_version` for PM_LLVM_NONE. Applies the
 * settings of that format, which may change the profile.
 */
struct pm_error *pm_job_encode_source(struct pm_job *job, struct pm_source_profile *profile,
				      enum pm_llvm_form form, struct pm_buffer *out);

#endif
