#include "cli/compat/autofdo/flags.h"
#include "cli/run.h"
#include "job/compiler_files.h"

static const struct pm_flag flags[] = {
	{ "gcov_version", 0, "" },
	{ "demangle_symbol_names", 0, "false" },
	{ 0 },
};

static struct pm_error *run(struct invocation *invocation)
{
	if (invocation->settings.inputs.count != 1)
		return pm_error_new(PM_EUSAGE, "name one profile to print");
	return run_command(invocation, &pm_command_dump_compiler_file);
}

const struct drop_in drop_in_dump_gcov = {
	.manual.name = "dump_gcov",
	.manual.summary = "Print a GCC profile of any version",
	.manual.usage = "PROFILE",
	.manual.examples = "  dump_gcov app.gcov\n",
	.manual.operands = PM_OPERANDS_INPUTS,
	.manual.flags = { flags },
	.syntax = &autofdo_syntax,
	.run = run,
};
