#include "format/bolt.h"

#include "base/text.h"
#include "job/branch_subject.h"
#include "job/convert.h"

static struct pm_error *write_profile(struct pm_job *job)
{
	PM_SCOPED(pm_branch_subject) loaded = { 0 };
	PM_SCOPED(pm_buffer) text = { 0 };
	PM_SCOPED(pm_buffer) share = { 0 };
	PM_TRY(pm_job_load_branch_subject(job, "BOLT", &loaded));
	const struct pm_subject *subject = loaded.subject;
	PM_TRY(pm_bolt_write(&subject->counts, &text));
	PM_TRY(pm_job_save(job, &text));

	struct pm_section relocations;
	if (!pm_binary_section(subject->binary, ".rela.text", &relocations))
		pm_notes_add(job->notes, PM_NOTE_WARNING,
			     "BOLT cannot move the functions of %s, which has no relocations; link "
			     "it with -Wl,--emit-relocs",
			     subject->name);
	const char *path = pm_job_text(job, "output", "-");
	pm_branch_subject_put_share(&loaded, &share);
	pm_notes_add(job->notes, PM_NOTE_SUMMARY, "%s%zu branches, %zu ranges",
		     pm_buffer_string(&share), subject->counts.tables[PM_COUNT_BRANCH].counts.count,
		     subject->counts.tables[PM_COUNT_RANGE].counts.count);
	pm_notes_add(job->notes, PM_NOTE_SUMMARY, "next: perf2bolt %s --pa -p %s -o %s.fdata",
		     subject->path, pm_text_equal(path, "-") ? "FILE" : path, subject->name);
	return NULL;
}

const struct pm_output_format pm_output_bolt = {
	.name = "bolt",
	.read_by = "perf2bolt --pa",
	.write = write_profile,
};
