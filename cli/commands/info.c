#include "cli/command.h"
#include "inspect/survey.h"
#include "job/load.h"

static const struct pm_flag flags[] = {
	{ "json", 0, NULL, "print JSON" },
	{ "input", 'i', "INPUT", "another way to name the input" },
	{ "output", 'o', "OUT", "the file to write (default: standard output)" },
	{ 0 },
};

static struct pm_error *run(struct invocation *invocation)
{
	struct pm_job *job = invocation->job;
	PM_AUTO(pm_input) input = NULL;
	PM_TRY(pm_job_open_recording(job, job->inputs.items[0].path, &input));
	PM_SCOPED(pm_buffer) text = { 0 };
	pm_survey_printer *print =
		pm_job_has(job, "json") ? pm_survey_put_json : pm_survey_put_text;
	PM_TRY(pm_error_wrap(
		pm_survey_run(input, &job->pipeline, print, pm_job_has(job, "verbose"), &text),
		"%s", input->name));
	return pm_job_save(job, &text);
}

const struct command command_info = {
	.name = "info",
	.summary = "Show what a recording holds, how healthy it is, and what it is good for",
	.usage = "[INPUT] [--json]",
	.examples = "  perfmill info perf.data\n"
		    "  perfmill info --json perf.data | jq .events\n",
	.operands = OPERANDS_ONE_INPUT,
	.flags = { flags, pm_search_flags, pm_pipeline_flags },
	.run = run,
};
