#include "format/folded.h"

#include "job/convert.h"
#include "job/single_event.h"

static const struct pm_flag flags[] = { PM_WEIGHT_FLAG, { 0 } };

static struct pm_error *write_folded(struct pm_job *job)
{
	bool sums_periods;
	PM_TRY(pm_job_sums_periods(job, &sums_periods));
	PM_AUTO(pm_output) output = NULL;
	PM_AUTO(pm_stack_profile) profile = NULL;
	PM_TRY(pm_job_open_output(job, &output));
	PM_TRY(pm_job_load_stacks(job, &profile));
	PM_TRY(pm_folded_write(profile, pm_job_single_event(job, profile), sums_periods, output));
	return pm_job_commit(job, output);
}

const struct pm_output_format pm_output_folded = {
	.name = "folded",
	.read_by = "flame graph tools",
	.endings = { ".folded" },
	.flags = flags,
	.write = write_folded,
};
