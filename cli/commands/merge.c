#include "cli/formats.h"
#include "job/convert.h"
#include "job/input_list.h"

#include <sys/stat.h>

/** Where the output's name does not settle its format, the sum has the form of its first part. */
static struct pm_error *default_format(struct pm_job *job)
{
	const struct pm_output_format *format = NULL;
	PM_TRY(pm_job_find_format(job, &format));
	const char *first = job->inputs.items[0].path;
	struct stat status;
	if (format || stat(first, &status) != 0 || S_ISFIFO(status.st_mode))
		return NULL;
	PM_AUTO(pm_input) input = NULL;
	const struct pm_input_kind *kind;
	PM_TRY(pm_job_open_input(job, first, &input, &kind));
	return kind->merged_format ? pm_job_set(job, "to", kind->merged_format(input)) : NULL;
}

static struct pm_error *run(struct invocation *invocation)
{
	struct pm_job *job = invocation->job;
	PM_TRY(pm_job_set(job, "accumulate", ""));
	PM_TRY(pm_job_expand_inputs(job));
	PM_TRY(default_format(job));
	return pm_job_convert(job);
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
