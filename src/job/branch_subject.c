#include "job/branch_subject.h"

#include "base/text.h"
#include "job/load_branches.h"
#include "pgo/compare.h"

#include <inttypes.h>

/* Code that no range covers is moved out of the way, so too few ranges do harm. */
#define ENOUGH_RANGES 100000
/* Hardware leaves the odd stack empty. */
#define NOTABLE_SHARE 0.05

struct pm_error *pm_job_load_branch_subject(struct pm_job *job, const char *reader,
					    struct pm_branch_subject *loaded)
{
	if (job->search.binary_count > 1)
		return pm_error_new(PM_EUSAGE,
				    "a profile for %s is about one binary; give one --binary",
				    reader);
	PM_TRY(pm_job_load_branches(job, NULL, &loaded->profile, NULL));
	if (!loaded->profile.tables[PM_COUNT_BRANCH].counts.count)
		return pm_error_new(PM_EEMPTY,
				    "there are no branch stacks, which %s needs; record with `perf "
				    "record -b`, or `perfmill record --branches` on any machine",
				    reader);
	PM_TRY(pm_job_find_subjects(job, &loaded->profile, &loaded->subjects));
	struct pm_subject *subject = &loaded->subjects.list.items[0];
	PM_TRY(pm_job_count_subject(job, &loaded->profile, subject));
	if (!subject->counts.totals[PM_COUNT_RANGE])
		return pm_subject_is_idle(&loaded->profile, subject);
	if (pm_share_of(loaded->profile.plain_samples, subject->samples) > NOTABLE_SHARE)
		pm_notes_add(job->notes, PM_NOTE_WARNING,
			     "left out %" PRIu64 " samples without a branch stack",
			     loaded->profile.plain_samples);
	loaded->subject = subject;
	/* As an input, it is safe from being named as an output. */
	return pm_job_add_input(job, subject->path, 1);
}

void pm_branch_subject_fini(struct pm_branch_subject *loaded)
{
	pm_subjects_fini(&loaded->subjects);
	pm_branch_profile_fini(&loaded->profile);
}

void pm_branch_subject_put_share(const struct pm_branch_subject *loaded, struct pm_buffer *out)
{
	const struct pm_subject *subject = loaded->subject;
	const uint64_t *totals = subject->counts.totals;
	pm_buffer_printf(out, "%s: ", subject->name);
	if (subject->samples)
		pm_buffer_printf(out, "%.1f%% of %" PRIu64 " sample%s; ",
				 100 * pm_share_of(totals[PM_COUNT_ADDRESS], subject->samples),
				 subject->samples, pm_text_plural(subject->samples));
	if (totals[PM_COUNT_RANGE] < ENOUGH_RANGES)
		pm_buffer_printf(out, "too few samples: record about %" PRIu64 " times as long; ",
				 ENOUGH_RANGES / totals[PM_COUNT_RANGE] + 1);
}
