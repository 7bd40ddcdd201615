#include "job/command.h"
#include "job/compiler_files.h"
#include "job/diff_stacks.h"
#include "job/save_flame.h"

static const struct pm_flag flags[] = { PM_TEXT_OUTPUT_FLAG, PM_FLAME_FLAGS, { 0 } };

static struct pm_error *run(const struct pm_job *job)
{
	const pm_weighted_inputs *inputs = &job->settings->inputs;
	if (inputs->count != 2)
		return pm_error_new(PM_EUSAGE, "takes two inputs: the old profile and the new one");
	PM_AUTO(pm_input) before = NULL;
	PM_AUTO(pm_input) after = NULL;
	const struct pm_input_kind *before_kind;
	const struct pm_input_kind *after_kind;
	PM_TRY(pm_job_open_input(job, inputs->items[0].path, &before, &before_kind));
	PM_TRY(pm_job_open_input(job, inputs->items[1].path, &after, &after_kind));
	unsigned shared = before_kind->contents & after_kind->contents;
	if (shared & PM_CONTENT_STACKS)
		return pm_job_diff_stacks(job, before, after);
	if (shared & PM_CONTENT_COMPILER)
		return pm_job_diff_compiler_files(job, before, after);
	return pm_error_new(PM_EUNSUPPORTED,
			    "cannot compare %s (%s) with %s (%s); convert both to one kind of "
			    "profile first",
			    before_kind->description, before->name, after_kind->description,
			    after->name);
}

const struct pm_command pm_command_diff = {
	.name = "diff",
	.summary = "Show what changed between two profiles of one kind",
	.usage = "A B [-o OUT]",
	.examples = "  perfmill diff old.prof new.prof\n"
		    "  perfmill diff old.data new.data -o change.html\n",
	.flags = { flags, pm_search_flags, pm_filter_flags, pm_pipeline_flags },
	.run = run,
};
