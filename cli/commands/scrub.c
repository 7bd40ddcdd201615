#include "cli/command.h"
#include "job/rewrite.h"

static struct pm_error *run(struct invocation *invocation)
{
	return pm_job_scrub(invocation->job);
}

const struct command command_scrub = {
	.name = "scrub",
	.summary = "Write a recording that is safe to share: call chains, but no memory contents",
	.usage = "[INPUT] -o OUT",
	.examples = "  perfmill scrub perf.data -o public.data\n"
		    "  perfmill scrub --comm app --hash-names --hash-paths --hide-aslr -o "
		    "public.data\n",
	.operands = OPERANDS_ONE_INPUT,
	.flags = { pm_scrub_flags, pm_search_flags, pm_filter_flags, pm_pipeline_flags },
	.run = run,
};
