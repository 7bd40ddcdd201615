#include "cli/compat/autofdo/flags.h"
#include "job/compiler_files.h"

static const struct autofdo_flag flags[] = {
	{ "gcov_version", "" },
	{ "demangle_symbol_names", "false" },
	{ 0 },
};

static const struct autofdo_arguments syntax = { { flags }, .takes_operands = true };

static void put_flags(struct pm_buffer *out)
{
	autofdo_put_flags(&syntax, out);
}

static struct pm_error *run(struct invocation *invocation)
{
	struct pm_job *job = invocation->job;
	struct autofdo_arguments arguments = syntax;
	PM_TRY(autofdo_parse(invocation, &arguments));
	if (arguments.is_done)
		return NULL;
	if (job->inputs.count != 1)
		return pm_error_new(PM_EUSAGE, "name one profile to print");
	PM_AUTO(pm_input) input = NULL;
	const struct pm_input_kind *kind;
	PM_TRY(pm_job_open_input(job, job->inputs.items[0].path, &input, &kind));
	return pm_error_wrap(pm_job_dump_compiler_file(job, input), "%s", input->name);
}

const struct command command_dump_gcov = {
	.name = "dump_gcov",
	.summary = "Print a GCC profile of any version",
	.usage = "PROFILE",
	.examples = "  dump_gcov app.gcov\n",
	.operands = OPERANDS_UNPARSED,
	.more_help = put_flags,
	.run = run,
};
