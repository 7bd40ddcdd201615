#include "format/folded.h"

#include "job/convert.h"
#include "job/single_event.h"
#include "job/weights.h"

static const struct pm_flag flags[] = { PM_WEIGHT_FLAG, { 0 } };

static struct pm_error *write_folded(struct pm_job *job)
{
	struct pm_weighing weighing;
	PM_TRY(pm_job_start_weighing(job, &weighing));
	PM_AUTO(pm_output) output = NULL;
	PM_AUTO(pm_stack_profile) profile = NULL;
	PM_TRY(pm_job_open_output(job, &output));
	PM_TRY(pm_job_load_stacks(job, &profile));
	uint32_t event = pm_job_single_event(job, profile);
	pm_job_weigh_event(job, profile, event, &weighing);
	PM_TRY(pm_folded_write(profile, event, weighing.sums_periods, output));
	return pm_job_commit(job, output);
}

const struct pm_output_format pm_output_folded = {
	.name = "folded",
	.read_by = "flame graph tools",
	.endings = { ".folded" },
	.flags = flags,
	.write = write_folded,
};
