/* The summary that ends a conversion: how good the profile is, and how to use it. */
#ifndef PM_PGO_QUALITY_H
#define PM_PGO_QUALITY_H

#include "pgo/line_profile.h"
#include "pgo/targets.h"

/** Several subjects share one line. */
struct pm_error *pm_job_note_quality(struct pm_job *job, const struct pm_branch_profile *branches,
				     const struct pm_subject *subject,
				     const struct pm_compiler_profile *profile,
				     const struct pm_line_report *report, bool is_one_of_several);
/** Gives the compiler flag that reads @profile from @path. */
void pm_job_note_use(struct pm_job *job, const struct pm_compiler_profile *profile,
		     const char *path);

#endif
