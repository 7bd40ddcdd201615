/* Reading and printing the profiles of LLVM and GCC. */
#ifndef PM_JOB_COMPILER_FILES_H
#define PM_JOB_COMPILER_FILES_H

#include "format/llvm/llvm.h"
#include "job/load.h"

/** Fills in the empty @profile from a file of either compiler, in any form. */
struct pm_error *pm_compiler_file_read(struct pm_input *input, struct pm_compiler_profile *profile);
/** Fails if the job has a filter, which such a file has nothing for. */
struct pm_error *pm_job_check_source_filter(const struct pm_job *job);

/* The hooks that the LLVM and GCC input kinds share. */
struct pm_error *pm_job_load_source(struct pm_job *job, struct pm_input *input,
				    struct pm_load *load);
struct pm_error *pm_job_dump_source(struct pm_job *job, struct pm_input *input);

#endif
