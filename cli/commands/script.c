#include "job/commands/script.h"

#include "cli/command.h"
#include "job/perf_flags.h"

static struct pm_error *run(struct invocation *invocation)
{
	return pm_job_script(invocation->job);
}

const struct command command_script = {
	.name = "script",
	.summary = "Print each sample of a recording, as `perf script` does",
	.usage = "[INPUT] [-F FIELDS]",
	.examples = "  perfmill script -i perf.data\n"
		    "  perfmill script -F +pid,+srcline --show-task-events\n"
		    "  perfmill script -F ip,brstack\n"
		    "  perfmill script --json --comm server\n",
	.operands = OPERANDS_ONE_INPUT,
	.flags = { pm_script_flags, pm_perf_flags, pm_search_flags, pm_filter_flags,
		   pm_pipeline_flags },
	.run = run,
};
