/* What the layout optimizers start from: one binary, and the branches that were taken in it. */
#ifndef PM_JOB_BRANCH_SUBJECT_H
#define PM_JOB_BRANCH_SUBJECT_H

#include "pgo/targets.h"

/** All zeros is empty. */
struct pm_branch_subject {
	struct pm_branch_profile profile;
	struct pm_subjects subjects;
	const struct pm_subject *subject;
};

/** Loads the inputs. Fails without branch stacks; @reader names the tool that needs them. */
struct pm_error *pm_job_load_branch_subject(struct pm_job *job, const char *reader,
					    struct pm_branch_subject *loaded);
void pm_branch_subject_fini(struct pm_branch_subject *loaded);

/** Appends "NAME: 98.2% of 5000 samples; ", and says so if they are too few. */
void pm_branch_subject_put_share(const struct pm_branch_subject *loaded, struct pm_buffer *out);

#endif
