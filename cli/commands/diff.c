#include "cli/command.h"
#include "job/load.h"
#include "job/save_flame.h"

static const struct pm_flag flags[] = { PM_TEXT_OUTPUT_FLAG, PM_FLAME_FLAGS, { 0 } };

static struct pm_error *run(struct invocation *invocation)
{
	struct pm_job *job = invocation->job;
	if (job->inputs.count != 2)
		return pm_error_new(PM_EUSAGE, "takes two inputs: the old profile and the new one");
	PM_AUTO(pm_input) before = NULL;
	PM_AUTO(pm_input) after = NULL;
	const struct pm_input_kind *before_kind;
	const struct pm_input_kind *after_kind;
	PM_TRY(pm_job_open_input(job, job->inputs.items[0].path, &before, &before_kind));
	PM_TRY(pm_job_open_input(job, job->inputs.items[1].path, &after, &after_kind));
	if (!before_kind->diff || before_kind->diff != after_kind->diff)
		return pm_error_new(PM_EUNSUPPORTED,
				    "cannot compare %s (%s) with %s (%s); convert both to one kind "
				    "of profile first",
				    before_kind->description, before->name, after_kind->description,
				    after->name);
	return before_kind->diff(job, before, after);
}

const struct command command_diff = {
	.name = "diff",
	.summary = "Show what changed between two profiles of one kind",
	.usage = "A B [-o OUT]",
	.examples = "  perfmill diff old.prof new.prof\n"
		    "  perfmill diff old.data new.data -o change.html\n",
	.flags = { flags, pm_search_flags, pm_filter_flags, pm_pipeline_flags },
	.run = run,
};
