#include "job/command.h"
#include "job/load.h"
#include "job/output.h"

static const struct pm_flag flags[] = {
	{ "json", 0, NULL, "print JSON", PM_AS_JSON },
	PM_INPUT_FLAG,
	PM_TEXT_OUTPUT_FLAG,
	{ 0 },
};

static struct pm_error *run(const struct pm_job *job)
{
	PM_AUTO(pm_input) input = NULL;
	const struct pm_input_kind *kind;
	PM_TRY(pm_job_open_input(job, pm_job_input_path(job), &input, &kind));
	if (!kind->describe)
		return pm_error_new(PM_EUNSUPPORTED,
				    "%s is %s, but this needs a perf.data recording or a digest",
				    input->name, kind->description);
	PM_SCOPED(pm_buffer) text = { 0 };
	PM_TRY(pm_error_wrap(kind->describe(job, input, &text), "%s", input->name));
	return pm_job_save(job, &text);
}

const struct pm_command pm_command_info = {
	.name = "info",
	.summary = "Show what a recording holds, how healthy it is, and what it is good for",
	.usage = "[INPUT] [--json]",
	.examples = "  perfmill info perf.data\n"
		    "  perfmill info --json perf.data | jq .events\n",
	.operands = PM_OPERANDS_ONE_INPUT,
	.flags = { flags, pm_search_flags, pm_pipeline_flags },
	.run = run,
};
