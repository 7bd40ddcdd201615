/* Testing stored compiler profiles against the job's --binary, or else against each other. */
#ifndef PM_JOB_REFIT_H
#define PM_JOB_REFIT_H

#include "job/job.h"
#include "pgo/profile_fit.h"

struct pm_refit_options {
	pm_string_list old_binaries;
};

PM_DECLARE_OPTIONS(pm_refit_options);

#define PM_OLD_BINARY_FLAG                                                                       \
	{ "old-binary", 0, "ELF", "the build that a compiler profile was made from; may repeat", \
	  PM_AS_WORDS(pm_refit_options, old_binaries, 0) }

/** What the inputs of one job share. All zeros is the start. */
struct pm_refit {
	struct pm_shapes build;
	struct pm_shapes old_build;
	struct pm_shapes previous; /* of the input before */
	char *previous_name;
	unsigned kind; /* of the profiles that those shapes go with */
};

/** Tests fit->profile against --binary, with the help of any --old-binary that it was made from. */
struct pm_error *pm_refit_test(const struct pm_job *job, struct pm_refit *refit,
			       struct pm_profile_fit *fit);
/** Carries the input @name over to --binary where it can, and notes what does not fit. */
struct pm_error *pm_refit_input(const struct pm_job *job, struct pm_refit *refit, const char *name,
				struct pm_compiler_profile *profile);
void pm_refit_fini(struct pm_refit *refit);

#endif
