#include "job/commands/convert.h"
#include "job/input_list.h"
#include "job/load.h"
#include "job/running_total.h"

#include <sys/stat.h>

/** Takes the format of the first input that has one. A look at a pipe would use it up. */
static struct pm_error *follow_inputs(struct pm_settings *settings)
{
	PM_SCOPED(pm_settings) defaults = { 0 };
	const struct pm_frontend silent = { 0 };
	PM_SCOPED(pm_job) job = { 0 };
	PM_TRY(pm_job_init(&job, &defaults, &silent));
	PM_VECTOR_EACH(listed, &settings->inputs) {
		struct stat status;
		if (stat(listed->path, &status) != 0 || !S_ISREG(status.st_mode))
			continue;
		PM_AUTO(pm_input) input = NULL;
		const struct pm_input_kind *kind;
		PM_TRY(pm_job_open_input(&job, listed->path, &input, &kind));
		if (kind->merged_format)
			return pm_convert_set_format(settings,
						     pm_format_named(kind->merged_format(input)));
	}
	return NULL;
}

static struct pm_error *settle(struct pm_settings *settings, struct pm_notes *notes)
{
	settings->adds_to_output = true;
	PM_TRY(pm_settings_expand_inputs(settings));
	if (settings->output && !pm_convert_named_format(settings))
		PM_TRY(follow_inputs(settings));
	return pm_convert_settle_format(settings, notes);
}

static struct pm_error *run(const struct pm_job *job)
{
	PM_AUTO_CLOSE int lock = -1;
	PM_TRY(pm_total_lock(job->output, job->notes, &lock));
	return pm_command_convert.run(job);
}

const struct pm_command pm_command_merge = {
	.name = "merge",
	.summary = "Add up profiles of one kind, from files, folders or an @LIST",
	.usage = "INPUT... -o OUT",
	.examples = "  perfmill merge monday.prof tuesday.prof -o week.prof\n"
		    "  perfmill merge --weighted-input 3,peak.prof quiet.prof -o all.prof\n",
	.flags = { pm_convert_flags, pm_stack_flags, pm_search_flags, pm_filter_flags,
		   pm_pipeline_flags },
	.more_flags = pm_convert_add_format_flags,
	.more_help = pm_convert_put_formats,
	.settle = settle,
	.run = run,
};
