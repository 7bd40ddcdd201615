#include "format/callgrind.h"

#include "job/format.h"
#include "job/weights.h"

static const struct pm_flag flags[] = { PM_WEIGHT_FLAG, { 0 } };

static struct pm_error *settle(struct pm_settings *settings)
{
	settings->shown_labels = "none";
	return NULL;
}

static struct pm_error *write_callgrind(const struct pm_job *job, struct pm_stack_profile *profile,
					struct pm_output *output)
{
	struct pm_weighing weighing = *PM_OPTIONS(job->settings, pm_weighing);
	uint32_t event = pm_job_single_event(job, profile);
	pm_job_weigh_event(job, profile, event, &weighing);
	return pm_callgrind_write(profile, event, weighing.sums_periods, job->pipeline.jobs,
				  output);
}

const struct pm_output_format pm_output_callgrind = {
	.name = "callgrind",
	.read_by = "KCachegrind, callgrind_annotate",
	.endings = { ".callgrind" },
	.flags = flags,
	.settle = settle,
	.write_stacks = write_callgrind,
};
