#include "format/branch_script.h"

#include "job/load.h"
#include "job/pgo_flags.h"
#include "pgo/count_script.h"

static enum pm_certainty recognize(const struct pm_input *input)
{
	enum pm_script_evidence evidence = pm_branch_script_evidence(input);
	if (evidence == PM_SCRIPT_NO_SIGN)
		return PM_NOT_THIS_KIND;
	return evidence == PM_SCRIPT_SAMPLE ? PM_IS_THIS_KIND : PM_LIKELY_THIS_KIND;
}

static struct pm_error *load_script(const struct pm_job *job, struct pm_input *input,
				    struct pm_load *load)
{
	if (pm_job_is_filtered(job))
		return pm_error_new(PM_EUSAGE,
				    "this text has no events, threads or times to filter "
				    "by; give the filter to `perf script` instead");
	uint64_t repeat_stride = PM_OPTIONS(job->settings, pm_branch_options)->repeat_stride;
	return pm_count_branch_script(input, repeat_stride, job->pipeline.jobs, job->notes,
				      load->weight, load->branches);
}

const struct pm_input_kind pm_input_branch_script = {
	.description = "the text of `perf script -F ip,brstack`",
	.contents = PM_CONTENT_BRANCHES,
	.recognize = recognize,
	.load = load_script,
};
