#include "cli/compat/autofdo/flags.h"
#include "cli/run.h"
#include "job/compiler_files.h"

static const struct pm_flag flags[] = {
	{ "compare_function", 0, "false", "first list each side's hot functions",
	  PM_AS_SWITCH(pm_overlap_options, lists_functions) },
	{ "dump_cutoff_percent", 0, "2", "down to this share of the hottest one",
	  PM_AS_NUMBER(pm_overlap_options, cutoff_percent, 0, 100) },
	{ "gcov_version", 0, "" },
	{ "demangle_symbol_names", 0, "false" },
	{ 0 },
};

static struct pm_error *run(struct invocation *invocation)
{
	if (invocation->settings.inputs.count != 2)
		return pm_error_new(PM_EUSAGE, "name the two profiles to compare");
	return run_command(invocation, &pm_command_overlap);
}

const struct drop_in drop_in_profile_diff = {
	.manual.name = "profile_diff",
	.manual.summary = "Print how alike two compiler profiles are, from 0 to 1",
	.manual.usage = "A B",
	.manual.examples = "  profile_diff monday.gcov tuesday.gcov\n",
	.manual.operands = PM_OPERANDS_INPUTS,
	.manual.flags = { flags },
	.syntax = &autofdo_syntax,
	.run = run,
};
