/* A compiler profile as the bytes of a file, as a job's settings say. */
#ifndef PM_JOB_ENCODE_SOURCE_H
#define PM_JOB_ENCODE_SOURCE_H

#include "format/llvm/llvm.h"
#include "job/job.h"

/**
 * Appends @profile in @form, or as gcov of its `gcov_version` for PM_LLVM_NONE. Applies the
 * settings of that format, which may change the profile.
 */
struct pm_error *pm_job_encode_source(struct pm_job *job, struct pm_compiler_profile *profile,
				      enum pm_llvm_form form, struct pm_buffer *out);

#endif
