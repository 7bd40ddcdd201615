#include "cli/formats.h"
#include "job/convert.h"
#include "job/input_list.h"
#include "job/running_total.h"

static struct pm_error *run(struct invocation *invocation)
{
	struct pm_job *job = invocation->job;
	PM_TRY(pm_job_set(job, "accumulate", ""));
	PM_AUTO_CLOSE int lock = -1;
	PM_TRY(pm_job_lock_total(job, pm_job_text(job, "output", "-"), &lock));
	PM_TRY(pm_job_expand_inputs(job));
	return pm_job_merge(job);
}

const struct command command_merge = {
	.name = "merge",
	.summary = "Add up profiles of one kind, from files, folders or an @LIST",
	.usage = "INPUT... -o OUT",
	.examples = "  perfmill merge monday.prof tuesday.prof -o week.prof\n"
		    "  perfmill merge --weighted-input 3,peak.prof quiet.prof -o all.prof\n",
	.flags = { output_flags, pm_stack_flags, pm_search_flags, pm_filter_flags,
		   pm_pipeline_flags },
	.more_flags = formats_flags,
	.more_help = formats_put_help,
	.run = run,
};
