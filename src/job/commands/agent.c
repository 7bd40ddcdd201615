#include "job/command.h"
#include "job/output.h"
#include "record/agent_link/library.h"

static const struct pm_flag flags[] = {
	{ "output", 'o', "OUT", "write to this file, such as systemd's EnvironmentFile",
	  PM_AS_OUTPUT },
	{ 0 },
};

static struct pm_error *run(const struct pm_job *job)
{
	PM_SCOPED(pm_buffer) text = { 0 };
	PM_TRY(pm_error_wrap(pm_agent_library_put_asleep(&text), "there is no agent"));
	return pm_job_save(job, &text);
}

const struct pm_command pm_command_agent = {
	.name = "agent",
	.summary = "Print the variables that start a service with the agent asleep in it",
	.usage = "[-o OUT]",
	.examples = "  env $(perfmill agent) ./server\n"
		    "  perfmill agent -o /etc/default/server-agent\n",
	.operands = PM_OPERANDS_NONE,
	.flags = { flags },
	.run = run,
};
