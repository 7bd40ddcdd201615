/* Loading, printing and comparing the profiles of LLVM and GCC. */
#ifndef PM_JOB_COMPILER_FILES_H
#define PM_JOB_COMPILER_FILES_H

#include "format/llvm/llvm.h"
#include "job/command.h"
#include "job/load.h"

struct pm_error *pm_job_load_compiler_file(const struct pm_job *job, struct pm_input *input,
					   struct pm_load *load);
struct pm_error *pm_job_dump_compiler_file(const struct pm_job *job, struct pm_input *input);
struct pm_error *pm_job_diff_compiler_files(const struct pm_job *job, struct pm_input *before,
					    struct pm_input *after);

/* For autofdo's drop-ins, and not in the table of commands. */

struct pm_overlap_options {
	bool lists_functions;
	unsigned cutoff_percent;
};

PM_DECLARE_OPTIONS(pm_overlap_options);

/** Prints how alike two compiler profiles are, as profile_diff does. */
extern const struct pm_command pm_command_overlap;
/** `dump`, but it takes nothing else than a compiler profile. */
extern const struct pm_command pm_command_dump_compiler_file;

#endif
