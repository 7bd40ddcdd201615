#include "format/pprof/read.h"
#include "job/diff_stacks.h"
#include "job/stored_stacks.h"

static enum pm_certainty recognize(const struct pm_input *input)
{
	return pm_pprof_recognizes(input) ? PM_LIKELY_THIS_KIND : PM_NOT_THIS_KIND;
}

static const char *merged_format(const struct pm_input *input PM_UNUSED)
{
	return "pprof";
}

static struct pm_error *load_pprof(struct pm_job *job, struct pm_input *input, struct pm_load *load)
{
	PM_AUTO(pm_stack_profile) part = NULL;
	PM_TRY(pm_stack_profile_new(&part));
	PM_TRY(pm_pprof_read(input, part));
	return pm_job_add_stored_stacks(job, load, part);
}

const struct pm_input_kind pm_input_pprof = {
	.description = "a pprof profile",
	.contents = PM_CONTENT_STACKS,
	.recognize = recognize,
	.merged_format = merged_format,
	.load = load_pprof,
	.diff = pm_job_diff_stacks,
};
