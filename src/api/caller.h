/* What every public entry point does: makes a job from the caller's options, and reports back. */
#ifndef PM_API_CALLER_H
#define PM_API_CALLER_H

#include "job/job.h"

#include <perfmill/perfmill.h>

/** Start from all zeros. */
struct pm_caller {
	struct pm_options options;
	struct pm_job *job; /* has its settings, but is not yet prepared */
};

struct pm_error *pm_caller_init(struct pm_caller *caller, const struct pm_options *options);
/** Hands the job's notes to the caller's callback, and forgets them. */
void pm_caller_report(struct pm_caller *caller);
void pm_caller_fini(struct pm_caller *caller);

#endif
