#include "job/commands/report.h"

#include "cli/command.h"
#include "job/perf_flags.h"

static struct pm_error *run(struct invocation *invocation)
{
	return pm_job_report(invocation->job);
}

const struct command command_report = {
	.name = "report",
	.summary = "Show where the samples fall, as `perf report --stdio` does",
	.usage = "[INPUT] [--sort KEY,...]",
	.examples = "  perfmill report -i perf.data --percent-limit 1\n"
		    "  perfmill report --no-children -g none --sort dso,srcline -n\n"
		    "  perfmill report --stats\n"
		    "  perfmill report profile.pb.gz\n",
	.operands = OPERANDS_ONE_INPUT,
	.flags = { pm_report_flags, pm_perf_flags, pm_search_flags, pm_filter_flags,
		   pm_pipeline_flags },
	.run = run,
};
