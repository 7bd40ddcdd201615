#include "job/format.h"
#include "job/rewrite.h"

static struct pm_error *settle(struct pm_settings *settings)
{
	if (settings->drops_kernel_frames || settings->labels)
		return pm_error_new(PM_EUSAGE, "--no-kernel and --labels shape a profile, but this "
					       "is a copy; give them when you read it");
	return NULL;
}

static struct pm_error *write_copy(const struct pm_job *job, struct pm_input *input,
				   struct pm_output *output)
{
	struct pm_rewrite rewrite = { input, output, &job->pipeline };
	bool decodes = PM_WAS_GIVEN(job->settings, pm_settings, pipeline.itrace);
	if (!decodes)
		pm_job_note_one_thread(job);
	PM_TRY(pm_error_wrap((decodes ? pm_rewrite_decoded : pm_rewrite_plain)(&rewrite), "%s",
			     input->name));
	return pm_job_sum_up_rewrite(job, &rewrite, false);
}

const struct pm_output_format pm_output_perf = {
	.name = "perf",
	.read_by = "perf and older tools: a clean, plain copy",
	.endings = { ".data" },
	.is_binary = true,
	.is_private = true,
	.settle = settle,
	.write_recording = write_copy,
};
