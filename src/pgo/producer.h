/* Makes the source profile of one binary, in the way that the binary and the settings call for. */
#ifndef PM_PGO_PRODUCER_H
#define PM_PGO_PRODUCER_H

#include "pgo/probe_producer.h"

/**
 * Fills in @profile, which is empty but for its `compiler` and `gcov_version`, from the counts of
 * @subject. Fails, with the cause and its remedy, when nothing usable comes of them. @contexts
 * is NULL without --context.
 */
struct pm_error *pm_job_produce_source(struct pm_job *job, const struct pm_branch_profile *branches,
				       const struct pm_subject *subject,
				       const struct pm_context_counting *contexts,
				       struct pm_compiler_profile *profile,
				       struct pm_line_report *out);

#endif
