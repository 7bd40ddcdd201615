#include "cli/command.h"
#include "inspect/info/survey.h"
#include "job/describe_digest.h"
#include "job/load.h"

static const struct pm_flag flags[] = {
	{ "json", 0, NULL, "print JSON" },
	PM_INPUT_FLAG,
	PM_TEXT_OUTPUT_FLAG,
	{ 0 },
};

static struct pm_error *run(struct invocation *invocation)
{
	struct pm_job *job = invocation->job;
	PM_AUTO(pm_input) input = NULL;
	const struct pm_input_kind *kind;
	PM_TRY(pm_job_open_input(job, job->inputs.items[0].path, &input, &kind));
	if (kind->dump == pm_job_describe_digest)
		return pm_error_wrap(kind->dump(job, input), "%s", input->name);
	if (!(kind->contents & PM_CONTENT_RECORDS))
		return pm_error_new(PM_EUNSUPPORTED,
				    "%s is %s, but this needs a perf.data recording or a digest",
				    input->name, kind->description);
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
