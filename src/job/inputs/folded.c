#include "format/folded_read.h"
#include "job/stored_stacks.h"

static enum pm_certainty recognize(const struct pm_input *input)
{
	if (!pm_folded_recognizes(input))
		return PM_NOT_THIS_KIND;
	/* Much ends in a number, but little else also has semicolons. */
	return memchr(input->head, ';', input->head_size) ? PM_LIKELY_THIS_KIND :
							    PM_COULD_BE_THIS_KIND;
}

static struct pm_error *load_folded(const struct pm_job *job, struct pm_input *input,
				    struct pm_load *load)
{
	PM_AUTO(pm_stack_profile) part = NULL;
	PM_TRY(pm_stack_profile_new(&part));
	PM_TRY(pm_folded_read(input, job->pipeline.filter.events.count != 0, job->notes, part));
	return pm_job_add_stored_stacks(job, load, part);
}

const struct pm_input_kind pm_input_folded = {
	.description = "a list of folded stacks",
	.contents = PM_CONTENT_STACKS,
	.recognize = recognize,
	.merged_format = "folded",
	.load = load_folded,
};
