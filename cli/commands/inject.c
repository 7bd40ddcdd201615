#include "cli/command.h"
#include "job/rewrite.h"

static struct pm_error *run(struct invocation *invocation)
{
	return pm_job_inject(invocation->job);
}

const struct command command_inject = {
	.name = "inject",
	.summary = "Add recordings made inside virtual machines to their host's",
	.usage = "[INPUT] --guest FILE,PID[,TIME_OFFSET] -o OUT",
	.examples = "  perfmill inject host.data --guest guest.data,4242 -o both.data\n",
	.operands = OPERANDS_ONE_INPUT,
	.flags = { pm_inject_flags, pm_pipeline_flags },
	.run = run,
};
