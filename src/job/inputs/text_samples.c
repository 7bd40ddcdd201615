#include "format/text_samples.h"

#include "job/load.h"
#include "job/output.h"

static enum pm_certainty recognize(const struct pm_input *input)
{
	return pm_text_samples_recognize(input) ? PM_IS_THIS_KIND : PM_NOT_THIS_KIND;
}

static struct pm_error *load_samples(const struct pm_job *job, struct pm_input *input,
				     struct pm_load *load)
{
	if (pm_job_is_filtered(job))
		return pm_error_new(PM_EUSAGE, "text samples have no events, threads or times to "
					       "filter by; filter their recording instead");
	PM_SCOPED(pm_lines) lines = { .input = input };
	bool has_more;
	PM_TRY(pm_text_samples_read(&lines, load->weight, load->branches));
	PM_TRY(pm_text_samples_find_more(&lines, &has_more));
	if (has_more)
		pm_notes_item(job->notes, PM_NOTE_DAMAGE,
			      "left out counts after the third block; give each set of text "
			      "samples as a file of its own",
			      "%s", input->name);
	return NULL;
}

static struct pm_error *dump(const struct pm_job *job, struct pm_input *input)
{
	PM_SCOPED(pm_branch_profile) profile = { 0 };
	PM_SCOPED(pm_buffer) text = { 0 };
	PM_TRY(load_samples(job, input, &(struct pm_load){ .branches = &profile, .weight = 1 }));
	PM_TRY(pm_branch_profile_sort(&profile, 1));
	pm_text_samples_write(&profile, &text);
	return pm_job_save(job, &text);
}

const struct pm_input_kind pm_input_text_samples = {
	.description = "a file of autofdo text samples",
	.contents = PM_CONTENT_BRANCHES,
	.recognize = recognize,
	.merged_format = "text-samples",
	.load = load_samples,
	.dump = dump,
};
