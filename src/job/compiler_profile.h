/* The job of writing sample profiles for compilers, from recordings and from other profiles. */
#ifndef PM_JOB_COMPILER_PROFILE_H
#define PM_JOB_COMPILER_PROFILE_H

#include "job/format.h"

/** Loads the inputs and writes the output, or with a folder as the output a file for each binary.
 */
struct pm_error *pm_job_write_compiler_profile(const struct pm_job *job,
					       struct pm_compiler_format format);

#endif
