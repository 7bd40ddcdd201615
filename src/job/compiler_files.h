/* Loading, printing and comparing the profiles of LLVM and GCC. */
#ifndef PM_JOB_COMPILER_FILES_H
#define PM_JOB_COMPILER_FILES_H

#include "format/llvm/llvm.h"
#include "job/load.h"
#include "pgo/compare.h"

/* The hooks that the LLVM and GCC input kinds share. */
struct pm_error *pm_job_load_compiler_file(struct pm_job *job, struct pm_input *input,
					   struct pm_load *load);
struct pm_error *pm_job_dump_compiler_file(struct pm_job *job, struct pm_input *input);
struct pm_error *pm_job_diff_compiler_files(struct pm_job *job, struct pm_input *before,
					    struct pm_input *after);

/** Reads two inputs, which must have counts, and compares them. */
struct pm_error *pm_compiler_files_compare(struct pm_input *before, struct pm_input *after,
					   struct pm_compiler_comparison *out);

#endif
