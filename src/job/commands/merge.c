#include "job/commands/convert.h"
#include "job/input_list.h"
#include "job/load.h"
#include "job/running_total.h"

#include <sys/stat.h>

/** LLVM's profiles are one kind of input, but each of their three forms is a format. */
static const struct pm_output_format *format_like(const struct pm_input *input,
						  const struct pm_input_kind *kind)
{
	const struct pm_output_format *format = pm_format_named(kind->merged_format);
	if (format != &pm_output_llvm || pm_llvm_form_of(input) == PM_LLVM_EXTENSIBLE)
		return format;
	return pm_llvm_form_of(input) == PM_LLVM_TEXT ? &pm_output_llvm_text :
							&pm_output_llvm_binary;
}

/** Takes the format of the first input that has one. Pipes are skipped: they can be read once. */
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
		if (kind->merged_format) {
			settings->format = format_like(input, kind);
			break;
		}
	}
	return NULL;
}

static struct pm_error *settle(struct pm_settings *settings, struct pm_notes *notes)
{
	settings->adds_to_output = true;
	PM_TRY(pm_settings_expand_inputs(settings));
	if (settings->output && !settings->format && !pm_format_of_path(settings->output))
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
