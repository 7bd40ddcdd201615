#include "job/commands/archive.h"

#include "cli/command.h"

static const struct pm_flag flags[] = { PM_OUTPUT_FLAG, PM_INPUT_FLAG, { 0 } };

static void more_help(struct pm_buffer *out)
{
	pm_buffer_text(
		out, "\nAn archive is private. It holds the recording as it is, the sampled\n"
		     "programs and libraries with their debug files, JIT maps and dumps, and the\n"
		     "kernel's symbols with their real addresses. Run `perfmill scrub` first to\n"
		     "leave out stack memory and command lines.\n");
}

static struct pm_error *run(struct invocation *invocation)
{
	return pm_job_archive(invocation->job);
}

const struct command command_archive = {
	.name = "archive",
	.summary = "Pack a recording and all that names it into one file, to read on any machine",
	.usage = "[INPUT] -o OUT",
	.examples = "  perfmill archive perf.data -o profile.zip\n"
		    "  perfmill archive -o profile.zip --binary build/app --debug-dir debug\n",
	.operands = OPERANDS_ONE_INPUT,
	.flags = { flags, pm_search_flags, pm_pipeline_flags },
	.more_help = more_help,
	.run = run,
};
