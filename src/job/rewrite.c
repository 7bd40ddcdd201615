#include "job/rewrite.h"

#include "base/text.h"
#include "job/load.h"
#include "job/output.h"

#include <inttypes.h>

struct pm_error *pm_job_open_rewrite(const struct pm_job *job, struct pm_rewrite *rewrite)
{
	if (!job->settings->output)
		return pm_error_new(PM_EUSAGE, "name the output with -o, such as -o out.data");
	PM_TRY(pm_job_check_output(job, true));
	rewrite->options = &job->pipeline;
	PM_TRY(pm_job_open_recording(job, pm_job_input_path(job), &rewrite->input));
	return pm_job_open_output(job, &rewrite->output);
}

void pm_rewrite_fini(struct pm_rewrite *rewrite)
{
	pm_kernel_copies_fini(&rewrite->kernel_copies);
	pm_input_close(rewrite->input);
	pm_output_close(rewrite->output);
}

struct pm_error *pm_job_sum_up_rewrite(const struct pm_job *job, const struct pm_rewrite *rewrite,
				       bool needs_samples)
{
	bool is_filtered = pm_job_is_filtered(job);
	if (!rewrite->records || ((needs_samples || is_filtered) && !rewrite->samples))
		return pm_error_new(PM_EEMPTY,
				    "%s: no samples%s; `perfmill info` shows what is there",
				    rewrite->input->name, is_filtered ? " pass the filters" : "");
	PM_TRY(pm_job_check(job));
	pm_notes_add(job->notes, PM_NOTE_SUMMARY, "wrote %" PRIu64 " sample%s to %s%s",
		     rewrite->samples, pm_text_plural(rewrite->samples), job->output,
		     rewrite->holds_dumps ?
			     "; they hold stack memory, which `perfmill scrub` removes" :
			     "");
	return NULL;
}
